"""Removing forbidden contacts under any rules, by moves near them. The result need not be the most probable."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.compiled import compiled
from ordseg.decoding.losses_of_labels import LARGEST, MAX_LOSS, LogProbs
from ordseg.rules.contact_graph import root_class, steps_between
from ordseg.rules.implications import Sites
from ordseg.rules.rule_set import Rules
from ordseg.sample import Labels
from ordseg.scratch import scratch_zeros

_FIRST_PENALTY = 0.25  # in nats, as the losses are
_PENALTY_GROWTH, _LARGEST_RAISE = 0.5, 64.0


class _Tables(NamedTuple):
    gap: NDArray[np.float32]  # [axis, a, b]: how many classes must come between two; 0 if they may touch
    distance_from_root: NDArray[np.int64]
    towards_root: NDArray[np.uint8]


def repair(labels: Labels, log_probs: LogProbs, clashing: Sites, rules: Rules, budget: int) -> None:
    """Relabel a mask in place until no contact is forbidden. Each involves one of the ``clashing`` pixels.

    A clash costs its two pixels a penalty, which rises until one prefers another label. So the less certain side
    gives way, and no further than it must. Should ``budget`` run out, the rest retreats towards the root class.
    """
    waiting = scratch_zeros([labels.size + 1], np.int64), np.zeros(labels.size, np.bool_)
    penalties = scratch_zeros((labels.size, labels.ndim), np.float32)
    scores, shape = log_probs.reshape(len(log_probs), -1), np.array(labels.shape)
    _repair(labels.reshape(-1), scores, clashing, _tables(rules, labels.ndim), shape, penalties, *waiting, budget)


@lru_cache(maxsize=32)
def _tables(rules: Rules, rank: int) -> _Tables:
    steps = steps_between(rules, rank)
    distance = steps[root_class(rules)]
    is_nearer = (steps == 1) & (distance < distance[:, None])
    gap = rules.forbidden(rank) * (steps - 1)
    return _Tables(gap.astype(np.float32), distance, is_nearer.argmax(axis=1).astype(np.uint8))


@compiled
def _repair(
    labels: Labels,
    log_probs: LogProbs,
    clashing: Sites,
    tables: _Tables,
    shape: NDArray[np.int64],
    penalties: NDArray[np.float32],
    queue: Sites,
    is_queued: NDArray[np.bool_],
    budget: int,
) -> None:
    gap, distance_from_root, towards_root = tables
    classes, rank = len(log_probs), len(shape)
    ends = np.zeros(2, np.int64)  # of the ring of waiting pixels
    around: NDArray[Any] = np.empty(2 * rank, np.int64)
    costs = np.empty(classes, np.float32)

    def enqueue(pixel: int) -> None:
        if not is_queued[pixel]:
            is_queued[pixel], queue[ends[1]] = True, pixel
            ends[1] = ends[1] + 1 if ends[1] + 1 < len(queue) else 0

    def find_neighbours(pixel: int) -> None:
        """Two for each axis. Where the image ends, a pixel is its own neighbour."""
        stride, rest = 1, pixel
        for axis in range(rank - 1, -1, -1):
            rest, position = divmod(rest, shape[axis])
            around[2 * axis] = pixel - stride if position > 0 else pixel
            around[2 * axis + 1] = pixel + stride if position < shape[axis] - 1 else pixel
            stride *= shape[axis]

    def cheapest_label(pixel: int, is_clashing: bool) -> int:
        """A pixel that is at peace may win back probability, but starts no clash."""
        best = np.float32(-LARGEST)
        for label in range(classes):
            costs[label] = min(max(log_probs[label, pixel], -LARGEST), LARGEST)
            best = max(best, costs[label])
        for label in range(classes):
            costs[label] = min(best - costs[label], MAX_LOSS)
        for side, other in enumerate(around):
            if other != pixel:
                penalty = _FIRST_PENALTY + penalties[min(pixel, other), side // 2] if is_clashing else LARGEST
                for label in range(classes):
                    costs[label] += penalty * gap[side // 2, labels[other], label]
        cheapest = labels[pixel]
        for label in range(classes):
            if costs[label] < costs[cheapest]:
                cheapest = label
        return int(cheapest)

    for pixel in clashing:
        enqueue(pixel)
    while ends[0] != ends[1]:
        pixel = queue[ends[0]]
        is_queued[pixel], ends[0] = False, ends[0] + 1 if ends[0] + 1 < len(queue) else 0
        find_neighbours(pixel)
        own = label = labels[pixel]
        is_clashing = must_retreat = False
        for side, other in enumerate(around):
            if gap[side // 2, own, labels[other]]:
                is_clashing = True
                must_retreat |= distance_from_root[own] >= distance_from_root[labels[other]]

        if budget > 0:
            budget -= 4 + classes // 2
            label = cheapest_label(pixel, is_clashing)
        elif must_retreat:  # Each retreat brings a pixel nearer to the root class, so this ends.
            label = towards_root[own]

        labels[pixel] = label
        for side, other in enumerate(around):
            if label != own:
                enqueue(other)
            elif gap[side // 2, own, labels[other]]:
                link = min(pixel, other), side // 2
                penalties[link] += min(_FIRST_PENALTY + _PENALTY_GROWTH * penalties[link], _LARGEST_RAISE)
                enqueue(other)
        if is_clashing:
            enqueue(pixel)
