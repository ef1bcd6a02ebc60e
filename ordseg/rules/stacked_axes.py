"""Whether classes are stacked like strata, or nested like rings."""

import numpy as np

from ordseg.scores import Counts

_ONE_WAY_SHARE = 0.25


def stacked_axes(contacts: Counts) -> tuple[bool, ...]:
    """For each axis of ``[axis, a, b]`` contacts, whether the classes mostly follow each other one way along it."""
    # A line through nested shapes crosses each border in both directions, and one through strata in only one.
    one_way = np.abs(contacts - contacts.transpose(0, 2, 1)).sum(axis=(1, 2)) / 2
    return tuple((one_way > _ONE_WAY_SHARE * max(contacts.sum() / 2, 1)).tolist())
