"""A maximum flow by two search trees (Boykov and Kolmogorov 2004), on a graph that may grow between calls.

The graph is never listed. Every site has the same nodes, and small tables say where each arc of a node leads. An even
arc is an implication, whose capacity is endless. The odd arc after it is its reverse, and can take back its flow.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.compiled import compiled

FREE, SOURCE, SINK = 0, 1, 2
TERMINAL, ORPHAN = -1, -2

_NO_ROUTE = 2**30


class Graph(NamedTuple):
    """A flow, and the two trees that search for more.

    Attributes:
        heads: ``[node within a site, arc]``: the node within the other site that the arc leads to, or -1.
        sides: ``[arc]``: on which side that site is.
        beside: ``[site, side]``: the first node of the site there, or -1 if it is not in the graph.
        flow: ``[node, implication]``: the flow on each of its even arcs.
        excess: ``[node]``: what the source can still give it, or if negative, what the sink can still take.
        tree: ``[node]``: ``FREE``, ``SOURCE`` or ``SINK``.
        parent: ``[node]``: the arc to its parent in that tree, or ``TERMINAL``.
        stamp: ``[node]``: when its ``depth`` was last known to be right.
        depth: ``[node]``: its distance from its tree's terminal.
        is_active: ``[node]``: whether it is waiting to have its arcs searched.
        active: A ring that holds those nodes.
        orphans: A ring for the nodes that have lost their parent.
        clock: The number of paths found so far, as an array of one.
    """

    heads: NDArray[np.int32]
    sides: NDArray[np.int64]
    beside: NDArray[np.int32]
    flow: NDArray[np.float32]
    excess: NDArray[np.float32]
    tree: NDArray[np.int8]
    parent: NDArray[np.int8]
    stamp: NDArray[np.int32]
    depth: NDArray[np.int32]
    is_active: NDArray[np.bool_]
    active: NDArray[np.int32]
    orphans: NDArray[np.int32]
    clock: NDArray[np.int32]


@compiled
def push_flow(graph: Graph, waiting: int, budget: int) -> int:
    """Search from the first ``waiting`` nodes of ``graph.active`` until the source tree is a minimum cut.

    Returns:
        What is left of ``budget``, in steps along arcs. If that is negative, the search has been cut short.
    """
    heads, sides, beside, flow, excess, tree, parent, stamp, depth, is_active, active, orphans, clock = graph
    per_site, arcs, ring = np.uint32(len(heads)), heads.shape[1], len(active)
    # The ends of the two rings and the steps so far. The functions below can change an array, but no plain number.
    counters = np.array([0, waiting, 0, 0, 0])
    first_active, end_of_active, first_orphan, end_of_orphans, steps = range(5)

    def head_of(node: int, arc: int) -> int:
        site = np.uint32(node) // per_site
        within, start = heads[np.uint32(node) - site * per_site, arc], beside[site, sides[arc]]
        return int(start + within) if within >= 0 and start >= 0 else -1

    def carries(kind: int, node: int, arc: int, other: int) -> bool:
        """Whether a tree of this kind could grow from ``node`` to ``other``."""
        if kind == SOURCE:
            return arc % 2 == 0 or flow[other, arc // 2] > 0
        return arc % 2 == 1 or flow[node, arc // 2] > 0

    def activate(node: int) -> None:
        if not is_active[node]:
            is_active[node] = True
            active[counters[end_of_active] % ring] = node
            counters[end_of_active] += 1

    def make_orphan(node: int) -> None:
        parent[node] = ORPHAN
        orphans[counters[end_of_orphans] % ring] = node
        counters[end_of_orphans] += 1

    def narrowest(node: int, most: np.float32) -> np.float32:
        """The least capacity between a node and its tree's terminal."""
        while parent[node] != TERMINAL:
            arc, above = parent[node], head_of(node, parent[node])
            if (arc % 2 == 0) == (tree[node] == SOURCE):
                most = min(most, flow[node if arc % 2 == 0 else above, arc // 2])
            node = above
            counters[steps] += 2
        return min(most, abs(excess[node]))

    def send(node: int, amount: np.float32) -> None:
        """Send flow between a node and its tree's terminal. A node whose link fills up becomes an orphan."""
        while parent[node] != TERMINAL:
            arc, above = parent[node], head_of(node, parent[node])
            tail = node if arc % 2 == 0 else above
            if (arc % 2 == 0) == (tree[node] == SOURCE):
                flow[tail, arc // 2] -= amount
                if flow[tail, arc // 2] <= 0:
                    make_orphan(node)
            else:
                flow[tail, arc // 2] += amount
            node = above
        excess[node] += -amount if tree[node] == SOURCE else amount
        if excess[node] == 0:
            make_orphan(node)

    def distance_to_terminal(start: int) -> int:
        """How far up a node's terminal is, or ``_NO_ROUTE`` if an orphan is in the way."""
        node, length = start, 0
        while stamp[node] != clock[0] and parent[node] >= 0:
            node, length = head_of(node, parent[node]), length + 1
        counters[steps] += 2 * length
        if parent[node] == ORPHAN:
            return _NO_ROUTE
        total = length + (depth[node] if stamp[node] == clock[0] else 0)
        node = start
        for passed in range(length):  # Later orphans of this path can stop here.
            stamp[node], depth[node] = clock[0], total - passed
            node = head_of(node, parent[node])
        return int(total)

    def adopt(orphan: int) -> None:
        """Give an orphan its nearest possible parent, or else free it and orphan its children."""
        kind, nearest, best_arc = tree[orphan], _NO_ROUTE, ORPHAN
        counters[steps] += arcs
        for arc in range(arcs):
            other = head_of(orphan, arc)
            if other >= 0 and tree[other] == kind and carries(kind, other, arc ^ 1, orphan):
                distance = distance_to_terminal(other)
                if distance < nearest:
                    nearest, best_arc = distance, arc
        if best_arc != ORPHAN:
            parent[orphan], stamp[orphan], depth[orphan] = best_arc, clock[0], nearest + 1
            return
        tree[orphan] = FREE
        counters[steps] += arcs
        for arc in range(arcs):
            other = head_of(orphan, arc)
            if other >= 0 and tree[other] == kind:
                if carries(kind, other, arc ^ 1, orphan):
                    activate(other)
                if parent[other] == arc ^ 1:
                    make_orphan(other)

    def augment(tail: int, arc: int, head: int) -> None:
        """Fill the path through an arc from the source tree to the sink tree, and mend the trees."""
        amount = np.float32(np.inf) if arc % 2 == 0 else flow[head, arc // 2]
        amount = narrowest(head, narrowest(tail, amount))
        flow[tail if arc % 2 == 0 else head, arc // 2] += amount if arc % 2 == 0 else -amount
        send(tail, amount)
        send(head, amount)
        clock[0] += 1
        while counters[first_orphan] < counters[end_of_orphans]:
            adopt(orphans[counters[first_orphan] % ring])
            counters[first_orphan] += 1
        counters[first_orphan] = counters[end_of_orphans] = 0

    while counters[first_active] < counters[end_of_active]:
        node = active[counters[first_active] % ring]
        arc = 0
        while arc < arcs and tree[node] != FREE:
            if counters[steps] > budget:
                return -1
            counters[steps] += 1
            kind, other = tree[node], head_of(node, arc)
            if other < 0 or tree[other] == kind or not carries(kind, node, arc, other):
                arc += 1
            elif tree[other] == FREE:
                tree[other], parent[other] = kind, arc ^ 1
                activate(other)
            else:
                from_source = kind == SOURCE
                augment(node if from_source else other, arc if from_source else arc ^ 1, other if from_source else node)
                arc = 0  # Mending the trees may have freed nodes behind the arcs that were searched.
        is_active[node] = False
        counters[first_active] += 1
    return max(int(budget - counters[steps]), 0)
