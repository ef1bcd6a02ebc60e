"""The most probable consistent labelling of a chain, by minimum cuts (Ishikawa 2003).

A node stands for "this pixel's level is at least k". Consistency is then a set of implications between nodes,
and the best labelling is their closure of greatest weight. Only the pixels near forbidden contacts enter the
graph. Leaving the others out drops constraints, so the first answer that is consistent anyway is the optimum.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, maximum_flow

from ordseg.functional.decoding.grid import Grid, Pixels
from ordseg.order import ClassOrder

MAX_NODES = 500_000
"""The largest connected graph that is solved exactly: its pixels times one less than the classes."""

_BATCH_NODES = 20_000  # Every phase of a flow visits the whole graph, so unrelated parts go in small batches.
_STEPS_PER_NAT = 4096
_UNBREAKABLE = 2**30 - 1  # SciPy's flows are int32, and overflow silently.


@dataclass(frozen=True)
class Ladder:
    """A chain on which each level may touch one unbroken range of levels."""

    labels: NDArray[np.intp]
    """The label at each level, outermost first."""
    lowest: NDArray[np.intp]
    """The lowest level that each level may touch."""

    @classmethod
    def of(cls, order: ClassOrder) -> Self | None:
        """The ladder of ``order``, or None if a cut cannot express its constraints."""
        if not order.is_chain:
            return None
        labels = np.argsort(order.depth)
        may_touch = order.cost[np.ix_(labels, labels)] == 0
        lowest = may_touch.argmax(axis=1)
        unbroken = np.tril(may_touch).sum(axis=1) == np.arange(len(order)) - lowest + 1
        return cls(labels, lowest) if unbroken.all() and (np.diff(lowest) >= 0).all() else None


def solve(grid: Grid, clashing: Pixels, ladder: Ladder) -> Pixels:
    """Relabel the grid around ``clashing``. Returns the pixels of the tangles that were too large."""
    rungs = len(ladder.labels) - 1
    active = abandoned = np.empty(0, dtype=np.intp)
    reach = 1
    while clashing.size:
        if reach > 2 * sum(grid.shape):
            return active  # the graph is whole and still clashes: its capacities must have saturated
        for _ in range(reach):
            clashing = grid.unique(clashing, grid.neighbours(clashing))
        reach *= 2
        active = grid.unique(active, clashing)
        if len(active) * rungs > 4 * MAX_NODES and len(active) > grid.labels.size // 2:
            return active  # noise: finding its parts would take longer than repairing it

        links = _links(grid, active)
        part = connected_components(links, directed=False)[1]
        nodes = np.bincount(part) * rungs
        unsettled = np.zeros(len(nodes), dtype=bool)
        unsettled[part[np.searchsorted(active, clashing)]] = True
        abandoned = active[(nodes > MAX_NODES)[part]]
        unsettled &= nodes <= MAX_NODES

        batch = np.where(unsettled, np.cumsum(nodes * unsettled) // _BATCH_NODES, -1)[part]
        by_batch = np.argsort(batch, kind="stable")
        for members in np.split(by_batch, np.flatnonzero(np.diff(batch[by_batch])) + 1):
            if batch[members[0]] >= 0:
                pixels = active[members]
                levels = _cut(grid.losses(pixels)[:, ladder.labels], _links(grid, pixels), ladder.lowest)
                grid.labels[pixels] = ladder.labels[levels]
        clashing = grid.unique(*grid.clashes(active[unsettled[part]]))
    return abandoned


def _links(grid: Grid, pixels: Pixels) -> csr_array:
    """Which of the sorted ``pixels`` are neighbours."""
    around = grid.neighbours(pixels).T
    position = np.searchsorted(pixels, around).clip(max=len(pixels) - 1)
    linked = (pixels[position] == around) & (around != pixels[:, None])
    starts = np.concatenate([[0], linked.sum(axis=1).cumsum()])
    return csr_array((np.ones(starts[-1], dtype=np.int8), position[linked], starts), shape=(len(pixels),) * 2)


def _cut(losses: NDArray[np.float32], links: csr_array, lowest: NDArray[np.intp]) -> NDArray[np.intp]:
    """The level of each pixel that minimises the summed ``(pixels, levels)`` losses."""
    count, rungs = len(losses), losses.shape[1] - 1
    node = np.arange(count * rungs, dtype=np.int32).reshape(count, rungs)  # column k - 1: level >= k
    source, sink = node.size, node.size + 1
    price = np.rint(losses * _STEPS_PER_NAT).astype(np.int32)
    here, there = links.nonzero()
    binding = np.flatnonzero(np.diff(lowest, prepend=0) > 0)  # higher levels follow from these

    # A pixel is a path from source to sink, and cutting its k-th edge chooses level k.
    edges: list[tuple[Any, Any, Any]] = [
        (
            np.column_stack([np.full(count, source), node]),
            np.column_stack([node, np.full(count, sink)]),
            price,
        ),
        (node[:, 1:], node[:, :-1], _UNBREAKABLE),
        (node[here][:, binding - 1], node[there][:, lowest[binding] - 1], _UNBREAKABLE),
    ]
    tails, heads, capacities = (
        np.concatenate([np.broadcast_to(edge[column], edge[0].shape).ravel() for edge in edges], dtype=np.int32)
        for column in range(3)
    )
    graph = csr_array((capacities, (tails, heads)), shape=(sink + 1, sink + 1))
    residual = graph - maximum_flow(graph, source, sink).flow
    residual.eliminate_zeros()
    reached = np.zeros(sink + 1, dtype=bool)
    reached[breadth_first_order(residual, source, return_predecessors=False)] = True
    return np.asarray(reached[node].sum(axis=1))
