"""From a sample's masks to its labels."""

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes, MaskLabels
from ordseg.files.masks import NO_VALUE
from ordseg.files.outlines import ERASED, IGNORED
from ordseg.files.pairing import fold_case
from ordseg.files.truth import Masks, as_layer, binary_layer, plane_tag
from ordseg.grid import check_same_shape
from ordseg.order import IGNORE, ClassOrder
from ordseg.sample import Labels

_HIDDEN_SHARE = 0.9


def labels_of(masks: Masks, order: ClassOrder, codes: LabelCodes) -> MaskLabels:
    """The labels of one mask, or of binary layers with inner classes painted over outer ones."""
    first = next(iter(masks.values()))
    label = _labels_of_planes(masks, codes) if plane_tag(0) in masks else _labels_of_names(order)
    if len(masks) == 1 and masks.keys().isdisjoint(label):
        return codes.to_labels(first)
    for tag, mask in masks.items():
        if tag not in label:
            raise OrdsegError(f"{mask.path}: it shows a class {tag!r}; add that to `classes`, or take it out")
        check_same_shape(mask.path, mask.shape, first.path, first.shape)

    def height(tag: str) -> tuple[bool, bool, int, int]:
        return label[tag] == IGNORE, tag == ERASED, 0 if label[tag] == IGNORE else order.depth[label[tag]], label[tag]

    labels = np.full(first.shape, label[ERASED], dtype=np.uint8)
    layers = [(label[tag], binary_layer(masks[tag])) for tag in sorted(masks, key=height)]
    for own, inside in layers:
        labels[inside] = own
    _uncover(labels, layers)
    for mask in map(as_layer, masks.values()):
        if (missing := mask.values == NO_VALUE).any():
            labels[mask.paint(missing)] = IGNORE
    return MaskLabels(labels)


def _uncover(labels: Labels, layers: list[tuple[int, NDArray[np.bool_]]]) -> None:
    """Bring back each layer that a larger one has hidden. It lies within that, whatever the order says."""
    areas = [np.count_nonzero(inside) for _, inside in layers]
    for position in sorted(range(len(layers) - 1), key=lambda position: -areas[position]):
        (own, inside), area = layers[position], areas[position]
        for (other, cover), its_area in zip(layers[position + 1 :], areas[position + 1 :], strict=True):
            if other != IGNORE and its_area > area and np.count_nonzero(cover & inside) > _HIDDEN_SHARE * area:
                labels[inside & (labels == other)] = own


def _labels_of_names(order: ClassOrder) -> dict[str, int]:
    return {ERASED: 0, IGNORED: IGNORE} | {fold_case(name): label for label, name in enumerate(order.names)}


def _labels_of_planes(masks: Masks, codes: LabelCodes) -> dict[str, int]:
    """Plane k stands for the value k. If the value 0 has no plane, it stands for k + 1."""
    label = {code: label for label, group in enumerate(codes.classes) for code in group}
    label |= dict.fromkeys((code for code in codes.ignore if 0 <= code <= len(masks)), IGNORE)
    first_value = len(label) - len(masks)
    if first_value not in (0, 1) or sorted(label) != list(range(len(label))):
        raise OrdsegError(
            f"{masks[plane_tag(0)].path}: it has a plane for each of {len(masks)} classes, so `classes` needs the "
            f"values 0 to {len(masks) - 1}, or 0 to {len(masks)} if the background has no plane"
        )
    planes = {plane_tag(k): label[first_value + k] for k in range(len(masks))}
    return planes | {ERASED: label[0] if first_value else IGNORE}
