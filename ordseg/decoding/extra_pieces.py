"""Choosing which pieces of a region to give up."""

import numpy as np

from ordseg.decoding.losses_of_labels import LogProbs, losses_of
from ordseg.rules.implications import Sites
from ordseg.rules.pieces import label_pieces
from ordseg.rules.rule_set import Rules
from ordseg.sample import Labels


def extra_pieces(labels: Labels, log_probs: LogProbs, rules: Rules, label: int, most: int) -> tuple[Sites, Labels]:
    """Find the pixels of all but the ``most`` most probable pieces of a class's region.

    A piece is as probable as the log-probability that its pixels would lose by leaving the region.

    Returns:
        Those pixels, and the most probable label outside the region for each.
    """
    numbers, count = label_pieces(labels, rules, label)
    if count <= most:
        return np.empty(0, np.int64), np.empty(0, np.uint8)
    pixels = np.flatnonzero(numbers)
    piece, outside = numbers.ravel()[pixels], np.flatnonzero(~rules.region(label)).astype(np.uint8)
    losses = losses_of(log_probs.reshape(len(log_probs), -1).take(pixels, axis=1))
    worth = losses[outside].min(axis=0) - losses[labels.ravel()[pixels], np.arange(len(pixels))]
    is_extra = np.ones(count + 1, dtype=bool)
    is_extra[1 + np.argsort(-np.bincount(piece, worth)[1:], kind="stable")[:most]] = False
    extra = is_extra[piece]
    return pixels[extra], outside[losses[outside][:, extra].argmin(axis=0)]
