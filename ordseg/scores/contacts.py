"""Which classes touch in a mask, and the paper's contact surface."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ordseg.order import IGNORE, ClassOrder
from ordseg.sample import Labels
from ordseg.scores.counting import Counts, count_label_pairs


def count_contacts(labels: Labels, num_classes: int) -> Counts:
    """``[axis, a, b]``: how often class b follows a different class a along each axis of one mask."""
    flat = labels.ravel()
    return np.stack([count_label_pairs(flat[first], flat[second], num_classes) for first, second in changes(labels)])


def border_lengths(contacts: Counts) -> Counts:
    """``[a, b]``, symmetric: the length of the border between two classes."""
    return np.asarray((contacts + contacts.transpose(0, 2, 1)).sum(axis=0))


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
