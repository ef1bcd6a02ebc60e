"""Choosing which pieces of a region to give up."""

import numpy as np

from ordseg.decoding.losses_of_labels import LogProbs, losses_of
from ordseg.rules.implications import Sites
from ordseg.rules.pieces import label_pieces
from ordseg.rules.rule_set import Rules
from ordseg.sample import Labels

_PIXELS_AT_ONCE = 2**21


def extra_pieces(labels: Labels, log_probs: LogProbs, rules: Rules, label: int, most: int) -> tuple[Sites, Labels]:
    """Find the pixels of all but the ``most`` most probable pieces of a class's region.

    A piece is as probable as the log-probability that its pixels would lose by leaving the region.

    Returns:
        Those pixels, and the most probable label outside the region for each.
    """
    numbers, count = label_pieces(labels, rules, label)
    if count <= most:
        return np.empty(0, np.int64), np.empty(0, np.uint8)
    outside = np.flatnonzero(~rules.region(label)).astype(np.uint8)
    piece_of, flat, scores = numbers.ravel(), labels.ravel(), log_probs.reshape(len(log_probs), -1)
    starts, worth = range(0, labels.size, _PIXELS_AT_ONCE), np.zeros(count + 1)
    for start in starts:
        pixels = start + np.flatnonzero(piece_of[start : start + _PIXELS_AT_ONCE])
        losses = losses_of(scores.take(pixels, axis=1))
        lost = losses[outside].min(axis=0) - losses[flat[pixels], np.arange(len(pixels))]
        worth += np.bincount(piece_of[pixels], lost, count + 1)

    is_extra = np.arange(count + 1) > 0
    is_extra[1 + np.argsort(-worth[1:], kind="stable")[:most]] = False
    extra = [start + np.flatnonzero(is_extra.take(piece_of[start : start + _PIXELS_AT_ONCE])) for start in starts]
    likeliest = [outside[losses_of(scores.take(pixels, axis=1))[outside].argmin(axis=0)] for pixels in extra]
    return np.concatenate(extra), np.concatenate(likeliest)
