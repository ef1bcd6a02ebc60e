"""The cheapest values that break no implication, by a minimum cut (Ishikawa 2003).

A value becomes a path of nodes, where node m stands for "the value is at least m". Cutting the path after m nodes
chooses m. Only the sites near broken implications enter the graph. Leaving the others out drops constraints, so the
first answer that breaks none anyway is the best of all. Until then the graph grows, and the flow so far is kept.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.compiled import compiled
from ordseg.decoding.maxflow import SINK, SOURCE, TERMINAL, Graph, push_flow
from ordseg.rules.implications import OPPOSITE, SAME_SITE, Implications, Sites, Values, breaking_sites, neighbours_of
from ordseg.scratch import scratch_zeros

MAX_NODES = 2**23
"""The largest graph. A node takes 45 to 65 bytes."""

_STEPS_PER_NEW_NODE = 8  # What adding a node costs, in the steps that the budget counts.
_STEPS_PER_ROUND = 20_000
_WIDEST_GROWTH = 16

_DOWN_THE_PATH, _UP_THE_PATH = 0, 1


class Prices(NamedTuple):
    """What some sites cost by themselves.

    Attributes:
        of_values: ``(sites, values, m)``: the cost of each value being m. It is 0 at ``cheapest``.
        cheapest: ``(sites, values)``: the best values of each site alone.
        first_flow: ``(sites, values, m - 1)``: the flow that the first kind of implication carries already.
    """

    of_values: NDArray[np.float32]
    cheapest: Values
    first_flow: NDArray[np.float32]


def cut(
    values: Values, suspects: Sites, implications: Implications, prices_of: Callable[[Sites], Prices], budget: int
) -> bool:
    """Change ``values`` to the cheapest that break no implication.

    Args:
        values: The best values of each site alone.
        suspects: Each broken implication involves one of these sites.
        implications: The rules.
        prices_of: Gives the costs of the sites that enter the graph.
        budget: The most steps of work.

    Returns:
        Whether that was done. If the budget or ``MAX_NODES`` has run out, some implications are still broken.
    """
    broken = breaking_sites(values, suspects, implications)
    if not broken.size:
        return True
    graph = _empty_graph(implications, len(values))
    slots = scratch_zeros([len(values)], np.int32)  # Each site's position in the graph, counted from 1.
    members, radius = np.empty(0, np.int64), 0
    while broken.size:
        new = _number_sites_around(broken, radius, slots, len(members), implications)
        members = np.concatenate([members, new])
        budget -= _STEPS_PER_ROUND + (_STEPS_PER_NEW_NODE * len(new) + len(members) // 8) * len(graph.heads)
        if budget < 0 or len(members) > len(graph.beside):
            return False
        prices, around = prices_of(new), neighbours_of(new, implications.shape)
        values[new] = prices.cheapest
        _add_sites(graph, around, slots, prices)
        budget = push_flow(graph, _activate_broken(graph, around, slots, values, implications), budget)
        changed = _read_values(graph, members, values)
        if budget < 0:
            return False
        broken = breaking_sites(values, np.concatenate([changed, new]), implications)
        radius = min(2 * radius or 1, _WIDEST_GROWTH)
    return True


def _empty_graph(implications: Implications, sites: int) -> Graph:
    """Room for the largest graph. Memory is taken only as far as it is used."""
    _, sides, target, least = implications
    kinds, count, length = least.shape[0], least.shape[1], least.shape[2] - 1
    node = np.arange(count * length, dtype=np.int32).reshape(count, length)
    heads = np.full((node.size, 2 + 2 * kinds), -1, np.int32)
    heads[node[:, 1:], _DOWN_THE_PATH], heads[node[:, :-1], _UP_THE_PATH] = node[:, :-1], node[:, 1:]
    # Where the bound is that of the node before, the arc from there says it all.
    kind, value, before = np.nonzero((np.diff(least) > 0) & (target >= 0)[..., None])
    tail, head = node[value, before], node[target[kind, value], least[kind, value, before + 1] - 1]
    heads[tail, 2 + 2 * kind], heads[head, 3 + 2 * kind] = head, tail
    arc_sides = np.concatenate([[SAME_SITE, SAME_SITE], np.column_stack([sides, OPPOSITE[sides]]).ravel()])

    room = min(sites, MAX_NODES // node.size)
    nodes = room * node.size
    return Graph(
        heads,
        arc_sides,
        beside=np.empty((room, 1 + 2 * len(implications.shape)), np.int32),
        flow=np.empty((nodes, 1 + kinds), np.float32),
        excess=np.empty(nodes, np.float32),
        tree=np.empty(nodes, np.int8),
        parent=np.empty(nodes, np.int8),
        stamp=np.empty(nodes, np.int32),
        depth=np.empty(nodes, np.int32),
        is_active=np.empty(nodes, np.bool_),
        active=np.empty(nodes + 1, np.int32),
        orphans=np.empty(nodes + 1, np.int32),
        clock=np.zeros(1, np.int32),
    )


def _number_sites_around(
    broken: Sites, radius: int, slots: NDArray[np.int32], taken: int, implications: Implications
) -> Sites:
    """Give a slot to each site within ``radius`` of the broken ones that has none, and list those."""
    rings = [_number_sites(broken, slots, taken)]
    for _ in range(radius):
        taken += len(rings[-1])
        rings.append(_number_sites(neighbours_of(rings[-1], implications.shape).ravel(), slots, taken))
    return np.concatenate(rings)


@compiled
def _number_sites(candidates: Sites, slots: NDArray[np.int32], taken: int) -> Sites:
    new, count = np.empty_like(candidates), 0
    for site in candidates:
        if site >= 0 and not slots[site]:
            new[count], count = site, count + 1
            slots[site] = taken + count
    return new[:count]


@compiled
def _add_sites(graph: Graph, around: Sites, slots: NDArray[np.int32], prices: Prices) -> None:
    """Link new sites to their neighbours, and cut each of their paths at its cheapest value."""
    heads, _, beside, flow, excess, tree, parent, stamp, _, is_active, _, _, _ = graph
    of_values, cheapest, first_flow = prices
    per_site, length = len(heads), of_values.shape[2] - 1
    for row, neighbours in enumerate(around):
        slot = slots[neighbours[SAME_SITE]] - 1
        for side, other in enumerate(neighbours):
            other_slot = slots[other] - 1 if other >= 0 else -1
            beside[slot, side] = other_slot * per_site if other_slot >= 0 else -1
            if other_slot >= 0 and side != SAME_SITE:
                beside[other_slot, OPPOSITE[side]] = slot * per_site

        for value in range(of_values.shape[1]):
            first, costs, chosen = slot * per_site + value * length, of_values[row, value], cheapest[row, value]
            for m in range(length):
                flow[first + m, :] = 0
                flow[first + m, 1], stamp[first + m], is_active[first + m] = first_flow[row, value, m], 0, False

            # Each terminal's flow is carried along the path as far as it gets, so that later routes are short.
            carried = costs[0]
            for m in range(chosen):
                node, onwards = first + m, min(carried, costs[m + 1])
                flow[node, 0], excess[node], tree[node] = costs[m] - carried, carried - onwards, SOURCE
                parent[node] = TERMINAL if onwards < carried or m == 0 else _DOWN_THE_PATH
                carried = onwards
            carried = costs[length]
            for m in range(length - 1, chosen - 1, -1):
                node, onwards = first + m, min(carried, costs[m])
                flow[node, 0], excess[node], tree[node] = costs[m] - onwards, onwards - carried, SINK
                parent[node] = TERMINAL if onwards < carried or m == length - 1 else _UP_THE_PATH
                carried = onwards


@compiled
def _activate_broken(
    graph: Graph, around: Sites, slots: NDArray[np.int32], values: Values, implications: Implications
) -> int:
    """Queue the nodes whose implications to or from a new site are broken, and count them."""
    _, sides, target, least = implications
    is_active, active = graph.is_active, graph.active
    per_site, length, waiting = len(graph.heads), least.shape[2] - 1, 0
    for neighbours in around:
        site = neighbours[SAME_SITE]
        for kind, side in enumerate(sides):
            for tail, head in ((site, neighbours[side]), (neighbours[OPPOSITE[side]], site)):
                if tail < 0 or head < 0 or not slots[tail] or not slots[head]:
                    continue
                for value, bounded in enumerate(target[kind]):
                    m = values[tail, value]
                    while bounded >= 0 and least[kind, value, m] > values[head, bounded]:
                        m -= 1
                        node = (slots[tail] - 1) * per_site + value * length + m
                        if not is_active[node]:
                            is_active[node], active[waiting], waiting = True, node, waiting + 1
    return waiting


@compiled
def _read_values(graph: Graph, members: Sites, values: Values) -> Sites:
    """Set each value to the nodes of its path that the source reaches, and list the sites that have changed."""
    tree, length = graph.tree, len(graph.heads) // values.shape[1]
    changed, count, first = np.empty_like(members), 0, 0
    for site in members:
        differs = False
        for value in range(values.shape[1]):
            reached = 0
            for node in range(first, first + length):
                reached += tree[node] == SOURCE
            differs |= reached != values[site, value]
            values[site, value], first = reached, first + length
        changed[count], count = site, count + differs
    return changed[:count]
