"""Which contacts the training masks really have, and which are slips of the pen."""

import numpy as np

from ordseg.order import ClassOrder
from ordseg.sample import Labels
from ordseg.scores import Counts, count_contacts

REAL_CONTACT_SHARE = 0.02
"""A contact is real above this share of the shorter of its two classes' borders."""

EDGE_WIDTH = 2
"""Labels are often faulty this close to an image's edge, so contacts there never count as real."""

_SHORTEST_TRIMMED_AXIS = 24  # A volume of a few thick slices would be all edge.


def count_interior_contacts(labels: Labels, num_classes: int) -> Counts:
    """``[axis, a, b]``: the contacts of one mask, away from both ends of each axis that is long enough."""
    interior = tuple(
        slice(EDGE_WIDTH, -EDGE_WIDTH) if side >= _SHORTEST_TRIMMED_AXIS else slice(None) for side in labels.shape
    )
    return count_contacts(labels[interior], num_classes)


def allow_real_contacts(order: ClassOrder, borders: Counts) -> ClassOrder:
    """``order`` without the prohibitions that masks with these ``[a, b]`` border lengths really break."""
    length = borders.sum(axis=1)
    real = borders > REAL_CONTACT_SHARE * np.minimum.outer(length, length)
    return order.allowing(np.argwhere(real & (order.cost > 0)).tolist())
