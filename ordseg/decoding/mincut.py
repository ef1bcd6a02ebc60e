"""The most probable consistent labelling of a chain, by minimum cuts (Ishikawa 2003).

A node stands for "this pixel's level is at least k". Consistency is then a set of implications between nodes,
and the best labelling is their closure of greatest weight. Only the pairs of neighbours near forbidden contacts
enter the graph. Leaving the others out drops constraints, so the first answer that is consistent anyway is the optimum.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, maximum_flow

from ordseg.decoding.labelling import Labelling, Positions, union
from ordseg.order import ClassOrder

MAX_NODES = 500_000
"""The largest connected graph that is solved exactly: its pixels times one less than the classes."""

_BATCH_NODES = 20_000  # Every phase of a flow visits the whole graph, so unrelated parts go in small batches.
_MOST_ATTEMPTS = 40  # Far more than doubling needs; it only guards against saturated capacities.
_STEPS_PER_NAT = 4096
_UNBREAKABLE = 2**30 - 1  # SciPy's flows are int32, and overflow silently.


@dataclass(frozen=True)
class Chain:
    """A chain on which each level may touch one unbroken range of levels."""

    labels: NDArray[np.intp]
    """The label at each level, outermost first."""
    lowest: NDArray[np.intp]
    """The lowest level that each level may touch."""

    @property
    def nodes_per_pixel(self) -> int:
        """One for each level above the lowest."""
        return len(self.labels) - 1

    @classmethod
    def of(cls, order: ClassOrder) -> Self | None:
        """The chain of ``order``, or None if a cut cannot express its constraints."""
        if not order.is_chain:
            return None
        labels = np.argsort(order.depth)
        may_touch = order.cost[np.ix_(labels, labels)] == 0
        lowest = may_touch.argmax(axis=1)
        unbroken = np.tril(may_touch).sum(axis=1) == np.arange(len(order)) - lowest + 1
        return cls(labels, lowest) if unbroken.all() and (np.diff(lowest) >= 0).all() else None


def solve(labelling: Labelling, clashing: Positions, chain: Chain) -> Positions:
    """Relabel the pixels around ``clashing``. Returns those that are left, because their graph was too large."""
    size = labelling.labels.size
    if len(clashing) * chain.nodes_per_pixel > 4 * MAX_NODES and len(clashing) > size // 2:
        return clashing  # noise: finding its components would take longer than repairing it

    links = left_over = np.empty(0, dtype=np.intp)
    here, there = labelling.clashes(clashing)
    for attempt in range(_MOST_ATTEMPTS):
        if not here.size:
            return left_over
        # The clashing links alone mostly suffice. Where they do not, take in ever more around them.
        radius = min(2**attempt // 4, sum(labelling.shape))
        links = union(links, _links_around(labelling, here, there, radius))
        relabelled, left_over = _solve_components(labelling, links, here, chain)
        here, there = labelling.clashes(relabelled)
    return union(left_over, here)


def _links_around(labelling: Labelling, here: Positions, there: Positions, radius: int) -> Positions:
    """The links between neighbours within ``radius`` of some clashes, each as ``first * pixels + second``."""
    region = union(here, there)
    for _ in range(radius):
        around = labelling.neighbours(region)
        here, there = np.broadcast_to(region, around.shape), around
        region = union(region, around)
    links: Positions = np.minimum(here, there) * labelling.labels.size + np.maximum(here, there)
    return np.asarray(links[here != there])


def _solve_components(
    labelling: Labelling, links: Positions, clashing: Positions, chain: Chain
) -> tuple[Positions, Positions]:
    """Cut each connected component of the links that holds a clash.

    Returns:
        The pixels that were cut, and those of the components that are too large.
    """
    pixels, ends = np.unique(np.stack(np.divmod(links, labelling.labels.size)), return_inverse=True)
    graph = csr_array((np.ones(len(links), dtype=np.int8), tuple(ends.reshape(2, -1))), shape=(len(pixels),) * 2)
    count, component = connected_components(graph, directed=False)
    nodes = np.bincount(component) * chain.nodes_per_pixel
    too_large = nodes > MAX_NODES
    has_clash = np.bincount(component[np.searchsorted(pixels, clashing)], minlength=count) > 0
    to_cut = has_clash & ~too_large

    # Sorted by component, each batch of components is one block of the graph.
    members = np.flatnonzero(to_cut[component])
    members = members[np.argsort(component[members], kind="stable")]
    blocks, chosen = graph[members][:, members], pixels[members]
    batch = (np.cumsum(nodes * to_cut) // _BATCH_NODES)[component[members]]
    for start, stop in pairwise(np.flatnonzero(np.diff(batch, prepend=-1, append=-1))):
        losses = labelling.losses(chosen[start:stop])[:, chain.labels]
        levels = _cut(losses, blocks[start:stop, start:stop], chain.lowest)
        labelling.labels[chosen[start:stop]] = chain.labels[levels]
    return chosen, pixels[too_large[component]]


def _cut(losses: NDArray[np.float32], links: csr_array, lowest: NDArray[np.intp]) -> NDArray[np.intp]:
    """The level of each pixel that minimises the summed ``(pixels, levels)`` losses."""
    count, steps = len(losses), losses.shape[1] - 1
    node = np.arange(count * steps, dtype=np.int32).reshape(count, steps)  # column k - 1: level >= k
    source, sink = node.size, node.size + 1
    price = np.rint(losses * _STEPS_PER_NAT).astype(np.int32)
    here, there = (links + links.T).nonzero()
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
