"""Distances between the outlines of true and predicted classes."""

import numpy as np
from numpy.typing import NDArray

from ordseg.order import IGNORE
from ordseg.scores import Labels, mark_changes

SURFACE_MEASURES = ("hd95", "mean_surface_distance")


def surface_distances(truth: Labels, predicted: Labels, num_classes: int) -> NDArray[np.float64]:
    """``(2, K)`` in pixels: the 95th percentile and the mean of the distances from each outline to the other.

    Both directions are pooled. An outline is a class's pixels that touch another class; the image's edge and
    ignored pixels make none. A class without an outline on either side gives NaN, and one with an outline on
    only one side gives the image's diagonal.
    """
    from scipy.spatial import KDTree

    outlines = [_outline(labels) for labels in (truth, np.where(truth == IGNORE, IGNORE, predicted))]
    result = np.full((2, num_classes), np.nan)
    for label in range(num_classes):
        one, other = (points[labels == label] for points, labels in outlines)
        if len(one) and len(other):
            pairs = (one, other), (other, one)
            apart = np.concatenate([KDTree(a, balanced_tree=False).query(b)[0] for a, b in pairs])
            result[:, label] = np.percentile(apart, 95), apart.mean()
        elif len(one) or len(other):
            result[:, label] = np.linalg.norm(truth.shape)
    return result


def _outline(labels: Labels) -> tuple[NDArray[np.intp], Labels]:
    marked = mark_changes(labels, lambda one, other: (one != IGNORE) & (other != IGNORE))
    return np.argwhere(marked), labels[marked]
