"""Proposing a class order from which classes touch."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ordseg.order import LabelPair
from ordseg.rules.stacked_axes import stacked_axes
from ordseg.scores import Counts
from ordseg.scores.contacts import border_lengths

_CLEARLY_BETTER = 0.03
_UNSURE = 0.08
_NOT_CREDIBLE = 0.32


class Proposal(NamedTuple):
    """``(outer, inner)`` edges, none if no order is credible, and the reason in words."""

    edges: list[LabelPair]
    reason: str
    sure: bool


def propose_order(contacts: Counts, at_edge: Counts, by_value: bool) -> Proposal:
    """The order of the labels, unless the contacts clearly show another chain or a tree.

    Args:
        contacts: ``[axis, a, b]``, away from the images' edges.
        at_edge: Each class's pixels on the images' edges. The outermost class has most.
        by_value: Whether the labels' order is that of grey values, which may mean something.
    """
    borders = border_lengths(contacts)
    total = max(int(borders.sum()) // 2, 1)

    def unexplained(edges: list[LabelPair]) -> float:
        return 1 - sum(int(borders[edge]) for edge in edges) / total if borders.any() else 0.0

    count, root = len(borders), int(at_edge.argmax())
    chain, tree = list(pairwise(range(count))), _strongest_tree(borders, root)
    keeps_values = unexplained(chain) <= unexplained(tree) + _CLEARLY_BETTER
    edges = chain if keeps_values else tree
    degrees = np.bincount(np.ravel(edges), minlength=count)
    surrounds = at_edge[root] > 0.75 * at_edge.sum()
    stacked = stacked_axes(contacts)
    if degrees.max() <= 2 and not surrounds:
        # A line of classes starts at its end, wherever the largest class is.
        ends = np.flatnonzero(degrees == 1)
        along = contacts[np.argmax(stacked)]
        lead = (along.sum(axis=1) - along.sum(axis=0) if any(stacked) else at_edge)[ends]
        root = 0 if keeps_values and by_value else int(ends[lead.argmax()])
    linked = np.zeros_like(borders)
    linked[tuple(np.array(edges).T)] = 1
    edges = _strongest_tree(linked + linked.T, root)

    share = unexplained(edges)
    if share > _NOT_CREDIBLE:
        return Proposal([], f"even the best order leaves {share:.0%} of the borders unexplained", True)
    source = "the order of the mask values" if edges == chain and by_value else "found from the contacts"
    if lonely := not borders.any(axis=1).all():
        source += ", but some class touches no other"
    return Proposal(edges, f"{source}; {share:.1%} of the borders join other pairs", share <= _UNSURE and not lonely)


def _strongest_tree(weights: Counts, root: int) -> list[LabelPair]:
    """The spanning tree of the largest weight, as edges away from ``root`` (Prim)."""
    inside, edges = [root], []
    while outside := [k for k in range(len(weights)) if k not in inside]:
        row, column = divmod(int(weights[np.ix_(inside, outside)].argmax()), len(outside))
        edges.append((inside[row], outside[column]))
        inside.append(outside[column])
    return edges
