"""The most probable labelling without forbidden contacts, where the classes can be put in a line."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.decoding.growing_cut import Prices, cut
from ordseg.decoding.losses_of_labels import LogProbs, losses_of
from ordseg.rules.implications import Implications, Sites, sides_of
from ordseg.rules.rule_set import Rules
from ordseg.sample import Labels, look_up


class Chain(NamedTuple):
    """A line of the classes on which each may touch one unbroken range, whose ends never decrease.

    Attributes:
        labels: The class at each level.
        lowest: ``[axis, level]``: the lowest level that it may touch along that axis.
    """

    labels: NDArray[np.uint8]
    lowest: NDArray[np.int64]


@lru_cache(maxsize=32)
def chain_of(rules: Rules, rank: int) -> Chain | None:
    """The line that a minimum cut needs, if the rules have one. Their order need not be a chain for that."""
    may_touch = ~rules.forbidden(rank)
    lines = [np.argsort(rules.order.depth)]
    lines += [_line_from(start, may_touch) for start in np.argsort(may_touch.sum(axis=(0, 1)))[:8]]
    for labels in lines:
        in_line = may_touch[:, labels][:, :, labels]
        lowest = in_line.argmax(axis=2)
        unbroken = np.tril(in_line).sum(axis=2) == np.arange(len(labels)) - lowest + 1
        if unbroken.all() and (np.diff(lowest) >= 0).all():
            return Chain(labels.astype(np.uint8), lowest)
    return None


def _line_from(start: int, may_touch: NDArray[np.bool_]) -> NDArray[np.int64]:
    """From one end, always on to the class that touches most of the line so far, and fewest of the rest."""
    touches = may_touch.sum(axis=0)
    placed, line = np.arange(len(touches)) == start, [start]
    while not placed.all():
        behind, ahead = touches @ placed, touches @ ~placed
        line.append(int(np.lexsort((ahead, -behind, placed))[0]))
        placed[line[-1]] = True
    return np.array(line)


def cut_chain(labels: Labels, log_probs: LogProbs, clashing: Sites, chain: Chain, budget: int) -> bool:
    """Relabel an argmax in place, around its ``clashing`` pixels. Returns whether that was finished in ``budget``."""
    scores = log_probs.reshape(len(log_probs), -1)
    level_of = np.argsort(chain.labels).astype(np.int32)
    levels = look_up(level_of, labels).reshape(-1, 1)
    only_value = np.zeros(1, np.int64)
    kinds = [(side, only_value, lowest[None]) for axis, lowest in enumerate(chain.lowest) for side in sides_of(axis)]
    entered = []

    def prices_of(pixels: Sites) -> Prices:
        entered.append(pixels)
        losses = np.ascontiguousarray(losses_of(scores.take(pixels, axis=1))[chain.labels].T)[:, None]
        return Prices(losses, levels[pixels], np.zeros_like(losses))

    finished = cut(levels, clashing, Implications.of(labels.shape, kinds), prices_of, budget)
    for pixels in entered:
        labels.flat[pixels] = chain.labels[levels[pixels, 0]]
    return finished
