"""Counts of pixels and contacts, and every score that follows from them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordseg.order import IGNORE, ClassOrder

Counts = NDArray[np.int64]
Labels = NDArray[np.uint8]

REAL_CONTACT_SHARE = 0.02
"""A contact is real, and not a slip of the pen, above this share of the shorter of its classes' borders."""

EDGE_WIDTH = 2
"""Labels are often faulty this close to an image's edge, so contacts there never count as real."""


def count_labels(labels: Labels, num_classes: int) -> Counts:
    """The pixels of each class."""
    return np.bincount(*runs(labels.ravel()), minlength=num_classes)[:num_classes].astype(np.int64)


def count_confusion(truth: Labels, predicted: Labels, num_classes: int) -> Counts:
    """``[true class, predicted class]`` pixel counts. A pixel that either side ignores is left out."""
    # Masks are long runs of one value, so counting runs is much quicker than counting pixels.
    codes, lengths = runs((truth.astype(np.uint16) << 8 | predicted).ravel())
    return _pair_counts(codes >> 8, codes & 255, num_classes, lengths)


def count_contacts(labels: Labels, num_classes: int) -> Counts:
    """``[axis, a, b]``: how often class b follows a different class a along each axis of one mask."""
    flat = labels.ravel()
    return np.stack([_pair_counts(flat[first], flat[second], num_classes) for first, second in changes(labels)])


def count_interior_contacts(labels: Labels, num_classes: int) -> Counts:
    """:func:`count_contacts`, away from the mask's edge."""
    return count_contacts(labels[(slice(EDGE_WIDTH, -EDGE_WIDTH),) * labels.ndim], num_classes)


def border_lengths(contacts: Counts) -> Counts:
    """``[a, b]``, symmetric: the length of the border between two classes."""
    return np.asarray((contacts + contacts.transpose(0, 2, 1)).sum(axis=0))


def real_contacts(borders: Counts) -> NDArray[np.bool_]:
    """``[a, b]``: whether two classes really touch, given the symmetric lengths of their borders."""
    length = borders.sum(axis=1)
    return np.asarray(borders > REAL_CONTACT_SHARE * np.minimum.outer(length, length))


def honoured_order(order: ClassOrder, borders: Counts) -> ClassOrder:
    """``order`` with only those prohibitions that masks with these borders honour."""
    return order.allowing(np.argwhere(real_contacts(borders) & (order.cost > 0)).tolist())


def forbidden_pixels(labels: Labels, order: ClassOrder) -> NDArray[np.bool_]:
    """The pixels of one mask on either side of a forbidden contact."""
    forbidden = np.pad(order.cost > 0, (0, IGNORE + 1 - len(order)))
    return mark_changes(labels, lambda one, other: forbidden[one, other])


def mark_changes(labels: Labels, counts: Callable[[Labels, Labels], NDArray[np.bool_]]) -> NDArray[np.bool_]:
    """The pixels on either side of each change of label that ``counts``."""
    flat, marked = labels.ravel(), np.zeros(labels.size, dtype=bool)
    for first, second in changes(labels):
        hits = counts(flat[first], flat[second])
        marked[first[hits]] = marked[second[hits]] = True
    return marked.reshape(labels.shape)


def changes(labels: Labels) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Per axis, the flat positions of the neighbours whose labels differ."""
    flat = labels.ravel()
    for axis, length in enumerate(labels.shape):
        stride = math.prod(labels.shape[axis + 1 :]) or 1
        first = np.flatnonzero(flat[:-stride] != flat[stride:])
        if axis:  # the end of one line is no neighbour of the next one's start
            first = first[first // stride % length < length - 1]
        yield first, first + stride


def contact_surface(contacts: Counts, order: ClassOrder) -> float:
    """Forbidden contacts over all changes of label, per axis (0 without changes), averaged over the axes."""
    forbidden = (contacts * (order.cost > 0)).sum(axis=(1, 2))
    return float((forbidden / contacts.sum(axis=(1, 2)).clip(min=1)).mean()) if len(contacts) else 0.0


def class_dice(confusion: Counts) -> NDArray[np.float64]:
    """Each class's Dice: NaN for a class in neither truth nor prediction."""
    pixels = confusion.sum(axis=0) + confusion.sum(axis=1)
    return np.where(pixels > 0, 2 * confusion.diagonal() / np.maximum(pixels, 1), np.nan)


def class_scores(confusion: Counts) -> dict[str, NDArray[np.float64]]:
    """Each measure per class: NaN for a class in neither truth nor prediction, and 0 for any other 0/0."""
    tp = confusion.diagonal()
    fp, fn = confusion.sum(axis=0) - tp, confusion.sum(axis=1) - tp
    tn = confusion.sum() - tp - fp - fn

    def ratio(part: Counts, rest: Counts) -> NDArray[np.float64]:
        return np.where(tp + fp + fn > 0, part / (part + rest).clip(min=1), np.nan)

    sensitivity, specificity = ratio(tp, fn), ratio(tn, fp)
    return {
        "dice": class_dice(confusion),
        "jaccard": ratio(tp, fp + fn),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": ratio(tp, fp),
        "npv": ratio(tn, fn),
        "rand_accuracy": ratio(tp + tn, fp + fn),
        "balanced_accuracy": (sensitivity + specificity) / 2,
    }


def mean_scores(confusion: Counts, order: ClassOrder) -> dict[str, float]:
    """Each measure averaged over the classes that occur, pixel accuracy, and the mean error in steps."""
    pixels = max(int(confusion.sum()), 1)
    means = {
        name: float(np.nanmean(values)) if confusion.any() else 0.0 for name, values in class_scores(confusion).items()
    }
    return means | {
        "pixel_accuracy": float(confusion.trace() / pixels),
        "mean_step_error": float((confusion * order.distance).sum() / pixels),
    }


def runs(values: NDArray[Any]) -> tuple[NDArray[Any], Counts]:
    """The value and the length of each run of equal neighbours in a flat array."""
    cuts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    return values[cuts[:-1]], cuts[1:] - cuts[:-1]


def _pair_counts(rows: NDArray[Any], columns: NDArray[Any], size: int, weights: Counts | None = None) -> Counts:
    cells = np.minimum(rows, size).astype(np.intp) * (size + 1) + np.minimum(columns, size)
    counts = np.bincount(cells, weights, minlength=(size + 1) ** 2)
    return counts.reshape(size + 1, size + 1)[:size, :size].astype(np.int64)
