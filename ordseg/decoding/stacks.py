"""The most probable labelling that has a stack in every column.

Each column is first solved alone, by dynamic programming. Where neighbouring columns then disagree, a minimum cut
over their surfaces settles it exactly (Li, Wu, Chen and Sonka 2006), or on a large image a search in a band.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ordseg.compiled import compiled
from ordseg.decoding.band_search import search_band
from ordseg.decoding.growing_cut import Prices, cut
from ordseg.decoding.losses_of_labels import LARGEST, MAX_LOSS, LogProbs, losses_of
from ordseg.rules.implications import Sites, Values, breaking_sites
from ordseg.rules.rule_set import Rules, Stack
from ordseg.rules.surfaces_of_stack import as_columns, from_columns, stack_implications, surface_offsets
from ordseg.sample import Labels

MOST_EXACT_NODES = 2**17
"""Pixels times surfaces. On a larger image, a cut through whole columns can take twice as long as the network."""

_BLOCK = 256  # Columns are solved side by side, as many as stay in the processor's cache.


def fit_stack(log_probs: LogProbs, rules: Rules, budget: int) -> tuple[Labels, bool]:
    """The layers of a mask, drawn on beneath its free classes, and whether they are the most probable."""
    stack, shape = rules.stack, log_probs.shape[1:]
    assert stack is not None
    columns, offsets = as_columns(log_probs, stack, leading_axes=1), surface_offsets(stack)
    levels, free = np.array(stack.levels, np.uint8), np.array(rules.free, np.int64)
    surfaces = _solve_columns(columns, levels, stack.always_there, free) - offsets
    implications = stack_implications(rules, shape)
    suspects, prices_of = np.arange(len(surfaces)), partial(_prices, columns, stack, rules.free)
    if surfaces.size * columns.shape[1] <= MOST_EXACT_NODES:
        exact = cut(surfaces, suspects, implications, prices_of, budget)
    else:
        exact = not breaking_sites(surfaces, suspects, implications).size
    if not exact:
        surfaces = search_band(surfaces, columns, rules, implications)
    return from_columns(_paint(surfaces + offsets, levels, columns.shape[1]), stack, shape), exact


def _prices(columns: LogProbs, stack: Stack, free: tuple[int, ...], sites: Sites) -> Prices:
    """The cost of each surface's position, with the flow that keeps a column's surfaces in order sent already."""
    losses = losses_of(columns.take(sites, axis=2))
    if free:
        losses = np.minimum(losses, losses[list(free)].min(axis=0))
    room = columns.shape[1] - int(stack.always_there.sum())
    by_column = np.ascontiguousarray(losses.transpose(2, 0, 1))
    return Prices(*_price_surfaces(by_column, np.array(stack.levels), surface_offsets(stack), room))


@compiled
def _price_surfaces(
    losses: NDArray[np.float32], levels: NDArray[np.int64], offsets: NDArray[np.int32], room: int
) -> tuple[NDArray[np.float32], Values, NDArray[np.float32]]:
    shape = len(losses), len(offsets), room + 1
    prices, flow = np.empty(shape, np.float32), np.zeros(shape, np.float32)
    cheapest = np.empty(shape[:2], np.int32)
    for column in range(len(losses)):
        # The least that the surfaces so far cost, if the last of them is at each position or before it.
        least = np.zeros(room + 1)
        for surface, offset in enumerate(offsets):
            above, below = losses[column, levels[surface]], losses[column, levels[surface + 1]]
            own, lowest = 0.0, np.inf
            for position in range(room + 1):
                if position:
                    own += above[offset + position - 1] - below[offset + position - 1]
                total = own + least[position]
                if position and total < lowest:
                    flow[column, surface, position - 1] = lowest - total
                lowest = min(lowest, total)
                prices[column, surface, position], least[position] = total - lowest, lowest
        # No surface follows the last, so it bears what would have flowed on.
        for position in range(room + 1):
            prices[column, -1, position] += least[position] - least[room]
        flow[column, -1] = 0
        position = room
        for surface in range(len(offsets) - 1, -1, -1):
            while position and (prices[column, surface, position] > 0):
                position -= 1
            cheapest[column, surface] = position
        _take_back_spare_flow(prices[column], cheapest[column], flow[column])
    return prices, cheapest, flow


@compiled
def _take_back_spare_flow(prices: NDArray[np.float32], cheapest: NDArray[np.int32], flow: NDArray[np.float32]) -> None:
    """Leave between two surfaces only the flow that keeps them in order. Each cost is then nearest to its own nodes."""
    for surface in range(len(cheapest) - 2, -1, -1):
        sent, needed = 0.0, 0.0
        for position in range(cheapest[surface] - 1, -1, -1):
            sent += flow[surface, position]
            more = max(sent - prices[surface + 1, position] - needed, 0.0)
            flow[surface, position], needed = more, needed + more
            prices[surface + 1, position] = max(prices[surface + 1, position] - (sent - needed), 0.0)
            prices[surface, position] += sent - needed


@compiled
def _solve_columns(
    log_probs: LogProbs, levels: Labels, always_there: NDArray[np.bool_], free: NDArray[np.int64]
) -> Values:
    """``(columns, surfaces)``: where each level of the best labelling of each column ends."""
    _, height, width = log_probs.shape
    count, endless, largest = len(levels), np.float32(np.inf), np.float32(LARGEST)
    surfaces = np.zeros((width, count - 1), np.int32)
    came_from = np.empty((height + 1, count + 1, _BLOCK), np.uint8)
    best, best_free = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    entry, entry_level = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.uint8)

    for start in range(0, width, _BLOCK):
        stop = min(start + _BLOCK, width)
        block = stop - start
        total = np.full((count, _BLOCK), endless)  # the least loss of a column so far, if it is now at each level
        for y in range(height + 1):
            row = min(y, height - 1)  # One more round finds from which level it is best to leave the column.
            best[:], best_free[:] = -largest, -largest
            for label in range(len(log_probs)):
                _raise_to(best, log_probs[label, row, start:stop])
            for label in free:
                _raise_to(best_free, log_probs[label, row, start:stop])
            entry[:], entry_level[:] = endless if y else 0, 0
            for level in range(count):
                scores, here, origin = log_probs[levels[level], row, start:stop], total[level], came_from[y, level]
                can_be_skipped, own_level = not always_there[level], np.uint8(level)
                for x in range(block):
                    stayed, entered, entered_from = here[x], entry[x], entry_level[x]
                    enters = entered < stayed
                    loss = min(best[x] - min(max(scores[x], best_free[x]), largest), np.float32(MAX_LOSS))
                    here[x] = (entered if enters else stayed) + loss
                    origin[x] = entered_from if enters else own_level
                    skips = enters & can_be_skipped
                    entry[x], entry_level[x] = entered if skips else stayed, entered_from if skips else own_level

        now = entry_level[:block].copy()
        for x in range(block):
            surfaces[start + x, now[x] :] = height
        for y in range(height - 1, 0, -1):
            for x in range(block):
                before = came_from[y, now[x], x]
                if before != now[x]:
                    surfaces[start + x, before : now[x]] = y
                    now[x] = before
    return surfaces


@compiled
def _raise_to(best: NDArray[np.float32], scores: NDArray[np.float32]) -> None:
    for x in range(len(scores)):
        best[x] = max(best[x], min(scores[x], np.float32(LARGEST)))


@compiled
def _paint(surfaces: Values, levels: Labels, height: int) -> Labels:
    """``(height, columns)`` labels. Each surface marks its change of label, and the changes add up."""
    labels = np.zeros((height + 1, len(surfaces)), np.uint8)
    labels[0] = levels[0]
    for x in range(len(surfaces)):
        for surface, y in enumerate(surfaces[x]):
            labels[y, x] += levels[surface + 1] - levels[surface]
    for y in range(1, height):
        above, here = labels[y - 1], labels[y]
        for x in range(len(surfaces)):
            here[x] += above[x]
    return labels[:height]
