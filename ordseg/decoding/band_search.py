"""Making neighbouring columns agree, by a search in a band around the surfaces that each column has alone.

The surfaces are settled from the first to the last. Each takes its cheapest course from side to side, by dynamic
programming, and pays for the later surfaces that it pushes along. The result is valid, and need not be the best.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.compiled import compiled
from ordseg.decoding.losses_of_labels import LARGEST, MAX_LOSS, LogProbs
from ordseg.rules.implications import Implications, Values, lowered_to_fit, neighbours_of, raised_to_fit
from ordseg.rules.rule_set import Rules, Stack
from ordseg.rules.surfaces_of_stack import surface_offsets

_COLUMNS_AROUND = 16  # how far a band reaches to either side of a disagreement
_MARGIN = 4  # in pixels, beyond the size of the disagreement

Costs = NDArray[np.float32]
Positions = NDArray[np.int32]


class Band(NamedTuple):
    """The positions that each surface may take in each column.

    Attributes:
        low: ``[surface, column]``: the first.
        high: ``[surface, column]``: the last. These break no rule, so a valid choice always exists.
        origin: ``[surface, column]``: position p has its cost at ``origin + p`` in one flat array.
    """

    low: Values
    high: Values
    origin: NDArray[np.int64]


def search_band(surfaces: Values, columns: LogProbs, rules: Rules, implications: Implications) -> Values:
    """Surfaces near the given ones that break no rule. The work is at most that of all pixels for each surface."""
    stack, last_position = rules.stack, implications.least.shape[2] - 1
    assert stack is not None
    width = implications.shape[-1]
    reach = _reach(raised_to_fit(surfaces, implications) - lowered_to_fit(surfaces, implications), width)
    low = np.maximum(surfaces - reach, 0).T.copy()
    high = raised_to_fit(np.minimum(surfaces + reach, last_position), implications).T.copy()
    ends = np.cumsum(high - low + 1).reshape(low.shape)
    band = Band(low, high, ends - 1 - high)

    costs = _costs(band, columns, np.array(stack.levels), surface_offsets(stack), np.array(rules.free, np.int64))
    neighbours = neighbours_of(np.arange(len(surfaces)), implications.shape)
    _settle(band, costs, implications, neighbours, _step_limits(stack, implications), width)
    return band.low.T.copy()


def _step_limits(stack: Stack, implications: Implications) -> NDArray[np.int64]:
    """``(2, surfaces)``: how far each may move from slice to slice, and within one. A picture is one slice."""
    _, count, no_limit = implications.least.shape
    sideways = [axis for axis in range(-1 - len(implications.shape), 0) if axis != stack.axis]
    limits = [None, *(stack.max_steps[axis] for axis in sideways)][-2:]
    return np.array([np.broadcast_to(no_limit if limit is None else limit, count) for limit in limits], np.int64)


@compiled
def _reach(disagreement: Values, width: int) -> Values:
    """How far each surface may move: as far as it might have to in any column nearby."""
    reach = np.zeros_like(disagreement)
    for column in range(len(disagreement)):
        first_of_slice = column - column % width
        start = max(column - _COLUMNS_AROUND, first_of_slice)
        stop = min(column + _COLUMNS_AROUND + 1, first_of_slice + width)
        for surface, pixels in enumerate(disagreement[column]):
            for near in range(start, stop if pixels else start):
                reach[near, surface] = max(reach[near, surface], pixels + _MARGIN)
    return reach


@compiled
def _costs(
    band: Band, columns: LogProbs, levels: NDArray[np.int64], offsets: NDArray[np.int32], free: NDArray[np.int64]
) -> Costs:
    """What each position costs its column, with the later surfaces at their best beyond it."""
    low, high, origin = band
    costs = np.zeros(origin[-1, -1] + high[-1, -1] + 1, np.float32)
    largest, max_loss = np.float32(LARGEST), np.float32(MAX_LOSS)
    for surface in range(len(low) - 1, -1, -1):
        before, after = columns[levels[surface]], columns[levels[surface + 1]]
        for x in range(low.shape[1]):
            if low[surface, x] == high[surface, x]:
                continue
            own, later, seen = np.float32(0), np.float32(0), -1
            if surface + 1 < len(low):
                later, seen = np.float32(np.inf), high[surface + 1, x]
            for position in range(high[surface, x], low[surface, x] - 1, -1):
                while seen >= 0 and seen >= max(position, low[surface + 1, x]):
                    later, seen = min(later, costs[origin[surface + 1, x] + seen]), seen - 1
                costs[origin[surface, x] + position] = own + later
                # The pixel that passes to the later level on the way to the next position, if there is one.
                y, floor = max(offsets[surface] + position - 1, 0), -largest
                for label in free:
                    floor = max(floor, columns[label, y, x])
                lost = min(max(before[y, x], floor), largest) - min(max(after[y, x], floor), largest)
                own += min(max(lost, -max_loss), max_loss)
    return costs


@compiled
def _settle(
    band: Band,
    costs: Costs,
    implications: Implications,
    neighbours: NDArray[np.int64],
    steps: NDArray[np.int64],
    width: int,
) -> None:
    """Choose each surface's positions, and leave them in ``band.low``. ``costs`` are used up."""
    _, sides, target, least = implications
    for surface in range(len(band.low)):
        low, high, origin = band.low[surface], band.high[surface], band.origin[surface]
        across, along = steps[0, surface], steps[1, surface]
        if len(low) > width:  # Each slice pays for what it forces on the later ones.
            for last in range(len(low) - width, len(low)):
                _add_costs_so_far(low[last::-width], high[last::-width], origin[last::-width], costs, across)
        for start in range(0, len(low), width):
            stop = start + width
            if start:
                slice_before = low[start - width : start]
                low[start:stop] = np.maximum(low[start:stop], slice_before - across)
                high[start:stop] = np.minimum(high[start:stop], slice_before + across)
            _take_cheapest_course(low[start:stop], high[start:stop], origin[start:stop], costs, along)

        for kind, bounded in enumerate(target[:, surface]):
            for x, other in enumerate(neighbours[:, sides[kind]]):
                if bounded > surface and other >= 0:
                    band.low[bounded, other] = max(band.low[bounded, other], least[kind, surface, low[x]])


@compiled
def _take_cheapest_course(low: Positions, high: Positions, origin: NDArray[np.int64], costs: Costs, step: int) -> None:
    """Set ``low`` to the cheapest positions along a line of columns that differ by at most ``step``."""
    _add_costs_so_far(low, high, origin, costs, step)
    for x in range(len(low) - 1, -1, -1):
        if x + 1 < len(low):
            low[x], high[x] = max(low[x], low[x + 1] - step), min(high[x], low[x + 1] + step)
        best = low[x]
        for position in range(low[x] + 1, high[x] + 1):
            if costs[origin[x] + position] < costs[origin[x] + best]:
                best = position
        low[x] = best


@compiled
def _add_costs_so_far(low: Positions, high: Positions, origin: NDArray[np.int64], costs: Costs, step: int) -> None:
    """Add to each position's cost that of the cheapest way to it along a line. Those with no way leave the band."""
    queue = np.empty(high.max() + 1, np.int64)  # positions of the column before, each dearer than the one ahead
    for x in range(1, len(low)):
        low[x], high[x] = max(low[x], low[x - 1] - step), min(high[x], high[x - 1] + step)
        if low[x - 1] == high[x - 1]:
            continue  # Every way costs the same.
        before, first, end, waiting = origin[x - 1], 0, 0, low[x - 1]
        for position in range(low[x], high[x] + 1):
            while waiting <= min(position + step, high[x - 1]):
                while end > first and costs[before + queue[end - 1]] > costs[before + waiting]:
                    end -= 1
                queue[end], end, waiting = waiting, end + 1, waiting + 1
            while queue[first] < position - step:
                first += 1
            costs[origin[x] + position] += costs[before + queue[first]]
