"""Distances between the outlines of true and predicted classes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ordseg.order import IGNORE
from ordseg.sample import Labels
from ordseg.scores.contacts import mark_changes
from ordseg.scores.gaps import without_thin_gaps

SURFACE_SCORES = ("hd95", "mean_surface_distance")

_GAP_REACH = 6  # in pixels, from either side. VOC's outlines are 5 wide.


def surface_distances(
    truth: Labels, predicted: Labels, num_classes: int, spacing: Sequence[float] | float = 1.0
) -> NDArray[np.float64]:
    """The 95th percentile and the mean of the distances from each class's outline to the other mask's.

    Both directions are pooled. An outline is a class's pixels that touch another class; the image's edge makes
    none. Both masks first grow into the truth's ignored pixels, since a void outline would hide every border.

    Args:
        truth: The true labels.
        predicted: The predicted labels.
        num_classes: How many classes there are.
        spacing: The distance between neighbouring pixels, along each axis or along all.

    Returns:
        ``(2, K)`` distances. A class without an outline in either mask gives NaN, and one with an outline in
        only one of them gives the image's diagonal, unless ignored pixels may hide its true outline.
    """
    from scipy.spatial import KDTree

    steps = np.asarray(spacing, dtype=np.float64)
    is_ignored = truth == IGNORE
    masks = truth, np.where(is_ignored, IGNORE, predicted)
    outlines = [_outline(without_thin_gaps(labels, _GAP_REACH)) for labels in masks]
    result = np.full((2, num_classes), np.nan)
    for label in range(num_classes):
        one, other = (points[labels == label] * steps for points, labels in outlines)
        if len(one) and len(other):
            pairs = (one, other), (other, one)
            apart = np.concatenate([KDTree(a, balanced_tree=False).query(b)[0] for a, b in pairs])
            result[:, label] = np.percentile(apart, 95), apart.mean()
        elif len(one) or (len(other) and not (is_ignored.any() and (truth == label).any())):
            result[:, label] = np.linalg.norm(steps * truth.shape)
    return result


def _outline(labels: Labels) -> tuple[NDArray[np.intp], Labels]:
    marked = mark_changes(labels, lambda one, other: (one != IGNORE) & (other != IGNORE))
    return np.argwhere(marked), labels[marked]
