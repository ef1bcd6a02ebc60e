"""The classes as a graph, in which two are linked if they may touch along every axis."""

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.order import shortest_paths
from ordseg.rules.rule_set import Rules


def steps_between(rules: Rules, rank: int) -> NDArray[np.int64]:
    """``[a, b]``: the fewest contacts that lead from one class to another."""
    may_touch = ~np.logical_or.reduce(rules.forbidden(rank))
    steps = shortest_paths(len(may_touch), [(a, b) for a, b in np.argwhere(may_touch).tolist() if a != b])
    if cut_off := np.flatnonzero(steps[0] == 0)[1:].tolist():
        first, other = (rules.order.names[label] for label in (0, cut_off[0]))
        raise OrdsegError(f"no chain of permitted contacts leads from {first} to {other}; forbid fewer")
    return steps


def root_class(rules: Rules) -> int:
    """The outermost class that no rule on pieces limits. Any pixel may fall back on it."""
    limited = np.zeros(len(rules.order), dtype=bool)
    for label, _ in rules.pieces:
        limited |= rules.region(label)
    if limited.all():
        raise OrdsegError("`pieces` covers every class; leave out the outermost one")
    return int(np.lexsort((rules.order.depth, np.isin(np.arange(len(limited)), rules.free), limited))[0])
