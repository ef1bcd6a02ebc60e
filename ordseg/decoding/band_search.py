"""Making neighbouring columns agree, by a search in a band around the surfaces that each column has alone.

The surfaces are settled from the first to the last. Each takes its cheapest course from side to side, by dynamic
programming, and pays for the later surfaces that it pushes along. The result is valid, and need not be the best.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.compiled import compiled
from ordseg.decoding.losses_of_labels import LARGEST, MAX_LOSS, LogProbs
from ordseg.rules.implications import Implications, Values, neighbours_of, raised_to_fit
from ordseg.rules.rule_set import Rules
from ordseg.rules.surfaces_of_stack import surface_offsets

_COLUMNS_AROUND = 16  # how far a band reaches to either side of a disagreement
_MARGIN = 4  # in pixels, beyond the size of the disagreement

Costs = NDArray[np.float32]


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
    """Surfaces near the given ones that break no rule, in a time that no input can stretch."""
    stack, last_position = rules.stack, implications.least.shape[2] - 1
    assert stack is not None
    grid = (1, *implications.shape)[-2:]  # A picture is a volume of one slice.
    reach = _reach(raised_to_fit(surfaces, implications) - surfaces, *grid)
    low = np.maximum(surfaces - reach, 0).T.copy()
    high = raised_to_fit(np.minimum(surfaces + reach, last_position), implications).T.copy()
    ends = np.cumsum(high - low + 1).reshape(low.shape)
    band = Band(low, high, ends - 1 - high)

    costs = _costs(band, columns, np.array(stack.levels), surface_offsets(stack), np.array(rules.free, np.int64))
    steps = np.full((2, len(low)), last_position)
    sideways = [axis for axis in range(-1 - len(implications.shape), 0) if axis != stack.axis]
    for row, axis in enumerate(sideways, start=2 - len(sideways)):
        steps[row] = last_position if stack.max_steps[axis] is None else stack.max_steps[axis]
    _settle(band, costs, implications, neighbours_of(np.arange(len(surfaces)), implications.shape), steps, grid[1])
    return band.low.T.copy()


@compiled
def _reach(overshoot: Values, slices: int, width: int) -> Values:
    """How far each surface may move: as far as it, or the next one, would have to in any column nearby."""
    reach, count = np.zeros_like(overshoot), overshoot.shape[1]
    for column in range(slices * width):
        first_of_slice = column - column % width
        start = max(column - _COLUMNS_AROUND, first_of_slice)
        stop = min(column + _COLUMNS_AROUND + 1, first_of_slice + width)
        for surface in range(count):
            if overshoot[column, surface]:
                nearby = reach[start:stop, max(surface - 1, 0) : surface + 1]
                nearby[:] = np.maximum(nearby, overshoot[column, surface] + _MARGIN)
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
                y, floor = offsets[surface] + position - 1, -largest  # the pixel that passes to the later level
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
    """Narrow the band to one position for each surface and column. ``steps`` are those across and along slices."""
    _, sides, target, least = implications
    for surface in range(len(band.low)):
        low, high, origin = band.low[surface], band.high[surface], band.origin[surface]
        across, along = steps[0, surface], steps[1, surface]
        for x in range(len(low) - width - 1, -1, -1):  # A slice must leave the later ones a way to their band.
            low[x] = max(low[x], low[x + width] - across)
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
def _take_cheapest_course(
    low: NDArray[np.int32], high: NDArray[np.int32], origin: NDArray[np.int64], costs: Costs, step: int
) -> None:
    """Set ``low`` to the cheapest positions of one surface that differ by at most ``step`` between neighbours."""
    queue = np.empty(high.max() + 1, np.int64)  # positions of the column before, each dearer than the one ahead
    for x in range(1, len(low)):
        before, first, end, waiting = origin[x - 1], 0, 0, low[x - 1]
        low[x] = max(low[x], low[x - 1] - step)
        high[x] = min(high[x], high[x - 1] + step)
        for position in range(low[x], high[x] + 1):
            while waiting <= min(position + step, high[x - 1]):
                while end > first and costs[before + queue[end - 1]] > costs[before + waiting]:
                    end -= 1
                queue[end], end, waiting = waiting, end + 1, waiting + 1
            while queue[first] < position - step:
                first += 1
            costs[origin[x] + position] += costs[before + queue[first]] if low[x - 1] < high[x - 1] else 0

    for x in range(len(low) - 1, -1, -1):
        if x + 1 < len(low):
            low[x], high[x] = max(low[x], low[x + 1] - step), min(high[x], low[x + 1] + step)
        best = low[x]
        for position in range(low[x] + 1, high[x] + 1):
            if costs[origin[x] + position] < costs[origin[x] + best]:
                best = position
        low[x] = best
