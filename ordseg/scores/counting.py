"""Counts of pixels. Masks are long runs of one value, so counting runs is much quicker than counting pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordseg.sample import Labels

Counts = NDArray[np.int64]


def count_labels(labels: Labels, num_classes: int) -> Counts:
    """The pixels of each class."""
    return np.bincount(*runs(labels.ravel()), minlength=num_classes)[:num_classes].astype(np.int64)


def count_confusion(truth: Labels, predicted: Labels, num_classes: int) -> Counts:
    """``[true class, predicted class]`` pixel counts. A pixel that either side ignores is left out."""
    codes, lengths = runs((truth.astype(np.uint16) << 8 | predicted).ravel())
    return count_label_pairs(codes >> 8, codes & 255, num_classes, lengths)


def count_label_pairs(rows: NDArray[Any], columns: NDArray[Any], size: int, weights: Counts | None = None) -> Counts:
    """``(size, size)``: how often each pair of labels stands at the same position. Higher labels are left out."""
    cells = np.minimum(rows, size).astype(np.intp) * (size + 1) + np.minimum(columns, size)
    counts = np.bincount(cells, weights, minlength=(size + 1) ** 2)
    return counts.reshape(size + 1, size + 1)[:size, :size].astype(np.int64)


def runs(values: NDArray[Any]) -> tuple[NDArray[Any], Counts]:
    """The value and the length of each run of equal neighbours in a flat array."""
    cuts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    return values[cuts[:-1]], cuts[1:] - cuts[:-1]
