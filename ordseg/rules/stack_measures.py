"""Learning which levels of a known stack vanish, and how steep its surfaces get."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.order import IGNORE
from ordseg.rules.columns import ClassSequence, Columns, places_in, visible_borders
from ordseg.rules.rule_set import AXES, MaxStep, Stack
from ordseg.sample import Labels

LEAST_SHARE = 0.95
"""Of the columns, for a stack to be a rule. The others are taken for slips of the pen."""

_VANISHING_SHARE = 0.001  # of the columns, for a layer to be one that may vanish
_SMOOTH_SHARE = 0.9  # of the masks, whose steepest step sets the limit


class FoundStack(NamedTuple):
    """A stack, its free classes, and the share of the columns that pass through its levels in order."""

    stack: Stack
    free: tuple[int, ...]
    share: float


def measure_stack(masks: Sequence[Labels], levels: tuple[int, ...], free: tuple[int, ...], axis: int) -> FoundStack:
    """Learn which levels of a stack vanish, and how steep its surfaces get."""
    # A thin first layer lies within the edge, so that is left out only if it is faulty.
    whole = _measure(Columns.of(masks, axis, whole=True), bytes(levels), free)
    return whole if whole.share >= LEAST_SHARE else _measure(Columns.of(masks, axis), bytes(levels), free)


def _measure(seen_columns: Columns, levels: ClassSequence, free: tuple[int, ...]) -> FoundStack:
    """Which levels vanish, and how steep the surfaces get, wherever no free or ignored pixels hide that."""
    hidden = {*free, IGNORE}
    missing, seen = np.zeros((2, len(levels)))
    for sequence, count in seen_columns.counts.items():
        for _, before, after in visible_borders(levels, sequence, hidden):
            missing[before + 1 : after] += count
    for sequence, count in seen_columns.visible(free).items():
        seen[places_in(levels, sequence) or []] += count
    may_vanish = np.flatnonzero(missing >= _VANISHING_SHARE * (missing + seen))
    stack = Stack(tuple(levels), seen_columns.axis, tuple(may_vanish.tolist()))

    # Where all the layers between two levels of one class end, they may end in a cliff.
    if not any(one == other for one, other in stack.touching):
        surfaces = [mask.surfaces(levels, hidden) for mask in seen_columns.masks]
        stack = replace(stack, max_steps=_max_steps(surfaces, seen_columns.axis))
    return FoundStack(stack, free, seen_columns.share_in_order(levels, free))


def _max_steps(surfaces: list[NDArray[np.float64]], stack_axis: int) -> tuple[MaxStep, ...]:
    """For each axis, one more than each surface's steepest step in most masks."""
    sideways = [axis for axis in range(-surfaces[0].ndim, 0) if axis != stack_axis]
    max_steps: list[MaxStep] = [None] * len(AXES)
    for grid_axis, axis in enumerate(sideways):
        steps = (np.abs(np.diff(each, axis=grid_axis)).reshape(-1, each.shape[-1]) for each in surfaces)
        steepest = np.array([np.fmax.reduce(each, initial=np.nan) for each in steps]).T  # [surface, mask]
        known = [each[~np.isnan(each)] for each in steepest]
        usual = [int(np.quantile(each, _SMOOTH_SHARE, method="higher")) if each.size else None for each in known]
        if measured := [step for step in usual if step is not None]:  # A surface that is never seen gets the widest.
            limits = tuple(1 + (max(measured) if step is None else step) for step in usual)
            max_steps[axis] = limits[0] if len(set(limits)) == 1 else limits
    return tuple(max_steps)
