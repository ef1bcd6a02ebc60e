"""A stacked mask as the positions of the surfaces between its levels, and what the rules demand of those.

Surface p lies between the levels p and p + 1. Its position is the first pixel of the column beyond it, not counting
the one pixel that each level before it is sure to have. So all surfaces have the same range, and never decrease.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordseg.compiled import compiled
from ordseg.grid import Shape
from ordseg.order import IGNORE
from ordseg.rules.implications import SAME_SITE, Implications, Sites, Values, raised_to_fit, sides_of
from ordseg.rules.rule_set import Rules, Stack
from ordseg.sample import Labels


def as_columns(array: NDArray[Any], stack: Stack, leading_axes: int = 0) -> NDArray[Any]:
    """An array with its spatial axes as ``(pixels of a column, columns)``."""
    moved = np.moveaxis(array, stack.axis, leading_axes)
    return np.ascontiguousarray(moved).reshape(*moved.shape[: leading_axes + 1], -1)


def from_columns(columns: Labels, stack: Stack, shape: Shape) -> Labels:
    """The inverse of :func:`as_columns`."""
    others = np.delete(shape, stack.axis)
    return np.ascontiguousarray(np.moveaxis(columns.reshape(len(columns), *others), 0, stack.axis))


def surface_offsets(stack: Stack) -> NDArray[np.int32]:
    """What to add to each surface's position to get an index into the column."""
    return np.cumsum(stack.always_there[:-1], dtype=np.int32)


@lru_cache(maxsize=32)
def stack_implications(rules: Rules, shape: Shape) -> Implications:
    """What the rules demand of the surfaces of a mask. The first kind keeps those of one column in order."""
    stack = rules.stack
    assert stack is not None
    surfaces, offsets = np.arange(len(stack.levels) - 1), surface_offsets(stack)
    positions = np.arange(shape[stack.axis] - stack.always_there.sum() + 1)

    def at_least(slack: Any) -> NDArray[np.int64]:
        return np.asarray(positions - np.broadcast_to(slack, surfaces.shape)[:, None]).clip(min=0)

    kinds = [(SAME_SITE, np.append(surfaces[1:], -1), at_least(0))]
    sideways = [axis for axis in range(-len(shape), 0) if axis != stack.axis]
    for grid_axis, axis in enumerate(sideways):
        for side in sides_of(grid_axis):
            if (step := stack.max_steps[axis]) is not None:
                kinds.append((side, surfaces, at_least(step)))
            bounded = _surfaces_kept_below(stack, rules.forbidden(len(shape))[axis])
            if (bounded >= 0).any():
                kinds.append((side, bounded, at_least((offsets[bounded] - offsets).clip(min=0))))
    return Implications.of(tuple(shape[axis] for axis in sideways), kinds)


def _surfaces_kept_below(stack: Stack, forbidden: NDArray[np.bool_]) -> NDArray[np.int64]:
    """For each surface, the one that must not rise above it in the next column, or classes would touch; else -1."""
    count = len(stack.levels)
    reach = np.full(count, count - 1)  # the last level that a pixel's neighbour may have
    for level in reversed(range(count - 1)):
        out_of_touch = np.flatnonzero(forbidden[stack.levels[level], stack.levels[level:]])
        reach[level] = min(reach[level + 1], level + out_of_touch[0] - 1 if out_of_touch.size else count)
    # A pixel before surface p has neighbours before surface reach[p]. Of levels with one reach, the last says most.
    return np.where(reach[:-1] < reach[1:], reach[:-1], -1)


def obeys_stack(labels: Labels, rules: Rules) -> bool:
    """Whether a mask has the stack in every column, with surfaces that agree. Free pixels may hide any level.

    Where levels are hidden or look alike, the surfaces could lie in many places. They start at the earliest, and
    move on only as far as their neighbours demand, until all agree or some column has no place left for them.
    """
    stack = rules.stack
    assert stack is not None
    bits = 1 << np.arange(len(stack.levels))
    levels_of_label = np.zeros(IGNORE + 1, np.int64)
    np.add.at(levels_of_label, list(stack.levels), bits)
    levels_of_label[[*rules.free, IGNORE]] = bits.sum()

    columns, offsets, may_vanish = as_columns(labels, stack), surface_offsets(stack), bits[~stack.always_there].sum()
    surfaces, unread = np.zeros((columns.shape[1], len(offsets)), np.int32), np.arange(columns.shape[1])
    while unread.size:
        if not _move_to_earliest(surfaces, unread, columns, levels_of_label, may_vanish):
            return False
        demanded = raised_to_fit(surfaces - offsets, stack_implications(rules, labels.shape)) + offsets
        surfaces, unread = demanded, np.flatnonzero((demanded != surfaces).any(axis=1))
    return True


@compiled
def _move_to_earliest(
    surfaces: Values, unread: Sites, columns: Labels, levels_of_label: NDArray[np.int64], may_vanish: int
) -> bool:
    """Move the surfaces of some columns on to the first indices that fit their labels. False if there are none."""
    height, count = len(columns), surfaces.shape[1] + 1
    possible = np.empty(height + 1, np.int64)  # The levels that each pixel may be at are the bits of one number.
    for x in unread:
        before, furthest = 0, 0
        for y in range(height + 1):
            while furthest < count - 1 and surfaces[x, furthest] <= y:
                furthest += 1
            entered = before << 1 if y else 1
            # Entering a vanishing level also enters the next. An addition's carry does that for a whole run of
            # them: with may_vanish 0110 and entered 0010, the sum is 1000, and the bits that have flipped are 1110.
            entered |= ((entered & may_vanish) + may_vanish) ^ may_vanish
            fitting = levels_of_label[columns[y, x]] & ((2 << furthest) - 1) if y < height else 1 << count
            before = possible[y] = (before | entered) & fitting
            if not before:
                return False

        level = count
        for y in range(height - 1, -1, -1):
            while not possible[y] >> level & 1:
                level -= 1
                if level < count - 1:
                    surfaces[x, level] = y + 1
        surfaces[x, :level] = 0
    return True
