"""The connected pieces of a region: a class with all that lies inside it."""

import numpy as np
from numpy.typing import NDArray

from ordseg.order import IGNORE
from ordseg.rules.rule_set import Rules
from ordseg.sample import Labels, look_up


def label_pieces(labels: Labels, rules: Rules, label: int) -> tuple[NDArray[np.int32], int]:
    """Number the pieces of a class's region from 1, and count them. A free class that crosses one does not cut it."""
    from scipy import ndimage

    region = np.pad(rules.region(label), (0, IGNORE + 1 - len(rules.order)))
    inside = look_up(region, labels)
    if label in rules.free or not rules.free:
        numbers, count = ndimage.label(inside)
        return numbers, count
    joined = ndimage.label(inside | np.isin(labels, rules.free))[0]
    numbers = np.zeros_like(joined)
    found, numbers[inside] = np.unique(joined[inside], return_inverse=True)
    return numbers + inside, len(found)
