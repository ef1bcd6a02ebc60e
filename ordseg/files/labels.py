"""From a sample's mask files to its labels."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes, MaskLabels, binary_layer
from ordseg.files.masks import Mask, read_mask
from ordseg.files.pairing import fold_case
from ordseg.grid import check_same_shape
from ordseg.order import ClassOrder


def read_masks(paths: Mapping[str, Path]) -> dict[str, Mask]:
    """The mask files of one pair, under the same keys."""
    return {tag: read_mask(path) for tag, path in paths.items()}


def labels_of(masks: Mapping[str, Mask], order: ClassOrder, codes: LabelCodes) -> MaskLabels:
    """The labels of one mask, or of binary masks per class with inner classes painted over outer ones."""
    label = {fold_case(name): k for k, name in enumerate(order.names)}
    first = next(iter(masks.values()))
    if len(masks) == 1 and masks.keys().isdisjoint(label):
        return codes.to_labels(first)
    for tag, mask in masks.items():
        if tag not in label:
            raise OrdsegError(f"{mask.path}: it shows a class {tag!r}; add that to `classes` or move the file")
        check_same_shape(mask.path, mask.shape, first.path, first.shape)
    labels = np.zeros(first.shape, dtype=np.uint8)
    for tag in sorted(masks, key=lambda tag: (order.depth[label[tag]], label[tag])):
        labels[binary_layer(masks[tag])] = label[tag]
    return MaskLabels(labels)
