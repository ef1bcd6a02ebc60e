"""Rules of the form "if this number is at least m, that one is at least f(m)", between neighbours on a grid.

A site of the grid holds a few whole numbers, its values. For a chain, a site is a pixel and its one value is its
level. For a stack, a site is a column and its values are the positions of its surfaces.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.compiled import compiled

Values = NDArray[np.int32]
"""``(sites, values per site)``."""

Sites = NDArray[np.int64]
"""Flat positions in the grid."""

SAME_SITE = 0
OPPOSITE = np.array([0, 2, 1, 4, 3, 6, 5])
"""For each side, the one across from it."""


class Implications(NamedTuple):
    """Each kind of implication links every site with itself, or with its neighbour on one side.

    Attributes:
        shape: That of the grid.
        side: ``[kind]``: ``SAME_SITE``, or one of :func:`sides_of`.
        target: ``[kind, value]``: which value of the other site it bounds; -1 for none. No two bound the same.
        least: ``[kind, value, m]``: the least that the target may be if the value is m. It grows with m, from 0.
    """

    shape: NDArray[np.int64]
    side: NDArray[np.int64]
    target: NDArray[np.int32]
    least: NDArray[np.int32]

    @classmethod
    def of(
        cls, shape: tuple[int, ...], kinds: list[tuple[int, NDArray[np.int64], NDArray[np.int64]]]
    ) -> "Implications":
        """From the ``side``, ``target`` and ``least`` of each kind."""
        sides, targets, leasts = zip(*kinds, strict=True)
        return cls(np.array(shape), np.array(sides), np.array(targets, np.int32), np.array(leasts, np.int32))


def sides_of(axis: int) -> tuple[int, int]:
    """The sides before and after a site along an axis of the grid."""
    return 1 + 2 * axis, 2 + 2 * axis


@compiled
def neighbours_of(sites: Sites, shape: NDArray[np.int64]) -> Sites:
    """``(sites, sides)``: the site on each side, or -1 where the grid ends."""
    found = np.empty((len(sites), 1 + 2 * len(shape)), np.int64)
    for row, site in enumerate(sites):
        found[row, SAME_SITE], stride, rest = site, 1, site
        for axis in range(len(shape) - 1, -1, -1):
            rest, position = divmod(rest, shape[axis])
            found[row, 1 + 2 * axis] = site - stride if position > 0 else -1
            found[row, 2 + 2 * axis] = site + stride if position < shape[axis] - 1 else -1
            stride *= shape[axis]
    return found


@compiled
def breaking_sites(values: Values, suspects: Sites, implications: Implications) -> Sites:
    """Both ends of each broken implication that involves a suspect. A site may come up several times."""
    shape, sides, target, least = implications
    found: list[int] = []
    for around in neighbours_of(suspects, shape):
        site = around[SAME_SITE]
        for kind, side in enumerate(sides):
            for tail, head in ((site, around[side]), (around[OPPOSITE[side]], site)):
                if tail < 0 or head < 0:
                    continue
                for value, bounded in enumerate(target[kind]):
                    if bounded >= 0 and values[head, bounded] < least[kind, value, values[tail, value]]:
                        found.extend((tail, head))
                        break
    return np.array(found, np.int64)


def raised_to_fit(values: Values, implications: Implications) -> Values:
    """The lowest values that break no implication, and are nowhere below ``values``."""
    return _moved_to_fit(values, implications, True)


def lowered_to_fit(values: Values, implications: Implications) -> Values:
    """The highest values that break no implication, and are nowhere above ``values``."""
    return _moved_to_fit(values, implications, False)


@compiled
def _moved_to_fit(values: Values, implications: Implications, raises: bool) -> Values:
    """Mend each broken implication by raising the value that it bounds, or by lowering the one that bounds it."""
    shape, sides, target, least = implications
    moved, neighbours = values.copy(), neighbours_of(np.arange(len(values)), shape)
    changed, forwards = True, True
    while changed:
        changed = False
        for step in range(len(values)):
            tail = step if forwards else len(values) - 1 - step
            for kind, side in enumerate(sides):
                head = neighbours[tail, side]
                for value, bounded in enumerate(target[kind]):
                    if head < 0 or bounded < 0:
                        continue
                    while moved[head, bounded] < least[kind, value, moved[tail, value]]:
                        changed = True
                        if raises:
                            moved[head, bounded] = least[kind, value, moved[tail, value]]
                        else:
                            moved[tail, value] -= 1
        forwards = not forwards
    return moved
