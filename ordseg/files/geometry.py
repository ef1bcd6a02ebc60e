"""What the masks say about how large the images must stay, and which way is up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ordseg.order import ClassOrder
from ordseg.scores import Counts, Labels, class_dice, contact_surface, count_confusion, count_contacts

Size = tuple[int, int]

UPRIGHT_ROTATION = 10
"""The largest rotation, in degrees, for stacked classes."""

_SIDES = (128, 256, 384)
_CROP = (128, 128)
_MIN_ROUND_TRIP_DICE = 0.93
_MAX_ADDED_CONTACT_SURFACE = 0.005
_LOPSIDED = 0.25


class Geometry(NamedTuple):
    """Images are resized to ``size``, then training takes windows of ``crop``. None skips a step."""

    size: Size | None
    crop: Size | None


def resize_labels(labels: Labels, size: Sequence[int]) -> Labels:
    """The label nearest to each new pixel's centre."""
    if labels.shape == tuple(size):
        return labels
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(labels.shape, size, strict=True))
    return np.asarray(labels.take(rows, axis=0).take(columns, axis=1))


def choose_geometry(masks: Sequence[Labels], order: ClassOrder) -> Geometry:
    """The smallest size that thin layers survive; crops at full resolution if there is none."""
    typical = np.median([mask.shape for mask in masks], axis=0)
    for side in _SIDES:
        height, width = np.maximum(np.ceil(typical * min(1, side / np.sqrt(typical.prod())) / 16 - 0.25), 1) * 16
        size = (int(height), int(width))
        if _survive(masks, size, order):
            return Geometry(size, None)
        if typical.prod() <= side**2:
            break
    if len({mask.shape for mask in masks}) == 1 and typical.prod() <= _SIDES[-1] ** 2:
        return Geometry((int(typical[0]), int(typical[1])), None)
    return Geometry(None, _CROP)


def lopsided_axes(contacts: Counts) -> tuple[bool, bool]:
    """Whether classes mostly follow each other in one direction: down the image, and across it."""
    one_way = np.abs(contacts - contacts.transpose(0, 2, 1)).sum(axis=(1, 2)) / 2
    # Nested shapes cross each border in both directions, and strata in only one.
    vertical, horizontal = one_way > _LOPSIDED * max(contacts.sum() / 2, 1)
    return bool(vertical), bool(horizontal)


def spread(count: int, most: int = 16) -> list[int]:
    """At most ``most`` positions, evenly spaced among ``count``."""
    return sorted(set(np.linspace(0, count - 1, min(most, count)).astype(int).tolist()))


def _survive(masks: Sequence[Labels], size: Size, order: ClassOrder) -> bool:
    count = len(order)
    confusion = np.zeros((count, count), dtype=np.int64)
    before, after = np.zeros((2, 2, count, count), dtype=np.int64)
    for mask in masks:
        small = resize_labels(mask, size)
        confusion += count_confusion(mask, resize_labels(small, mask.shape), count)
        before += count_contacts(mask, count)
        after += count_contacts(small, count)
    dice = class_dice(confusion)
    added = contact_surface(after, order) - contact_surface(before, order)
    return bool((np.nan_to_num(dice, nan=1) >= _MIN_ROUND_TRIP_DICE).all() and added <= _MAX_ADDED_CONTACT_SURFACE)
