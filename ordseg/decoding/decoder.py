"""Decoding one image: exactly where the rules permit that, by local repair elsewhere, and always in bounded time."""

from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ordseg.decoding.chains import chain_of, cut_chain
from ordseg.decoding.extra_pieces import extra_pieces
from ordseg.decoding.local_repair import repair
from ordseg.decoding.losses_of_labels import LogProbs
from ordseg.decoding.stacks import fit_stack
from ordseg.errors import OrdsegError, short_list
from ordseg.grid import RANKS
from ordseg.order import ClassOrder
from ordseg.rules.contact_graph import root_class
from ordseg.rules.rule_set import Rules
from ordseg.rules.validity import clashing_pixels, obeys
from ordseg.sample import Labels
from ordseg.scores import count_confusion

STEPS_PER_PIXEL = 300
"""The work that the exact search may do. Counting steps, and not seconds, gives one result on every machine."""

_FEWEST_PIXELS = 128**2  # A smaller image has the budget of one this large, as a network is no quicker on it.
_MUCH_OF_A_CLASS, _FEWEST_CHANGED = 0.2, 0.005  # of the class, and of the image
_GENTLE_ROUNDS = 2
_ROUNDING = 0.02


class Decoded(NamedTuple):
    """The outcome of decoding one image.

    Attributes:
        labels: uint8 labels of the image's shape, which obey the rules.
        changed_share: The share of the pixels that differ from the argmax.
        exact: Whether no other labelling that obeys the contacts and the stack is more probable. Extra pieces are
            removed after that search. None if the labels come from a decoder of the user's own.
        much_changed: The names of the classes that decoding has made much larger or smaller.

    Example:
        >>> Decoded(np.zeros((4, 6), np.uint8), changed_share=0.25, much_changed=("iris",)).caveat
        'decoding changed 25.0% of its pixels, and much of iris'
    """

    labels: Labels
    changed_share: float = 0.0
    exact: bool | None = True
    much_changed: tuple[str, ...] = ()

    @classmethod
    def of(cls, labels: Labels, argmax: Labels, exact: bool | None, order: ClassOrder) -> Self:
        """Compare a result with the argmax."""
        confusion = count_confusion(argmax, labels, len(order))
        kept = confusion.diagonal()
        either = confusion.sum(axis=0) + confusion.sum(axis=1) - kept
        is_much = either - kept > np.maximum(_MUCH_OF_A_CLASS * either, _FEWEST_CHANGED * labels.size)
        changed_share = float(labels.size - kept.sum()) / labels.size
        return cls(labels, changed_share, exact, tuple(compress(order.names, is_much)))

    @property
    def caveat(self) -> str | None:
        """What the user should know about this image, if anything."""
        caveats = []
        if self.much_changed:
            classes = short_list(self.much_changed)
            caveats.append(f"decoding changed {self.changed_share:.1%} of its pixels, and much of {classes}")
        if self.exact is False:
            caveats.append("its mask is valid, but the search for the most probable one was not exact")
        return "; ".join(caveats) or None


def decode(log_probs: NDArray[Any], rules: Rules | ClassOrder) -> Decoded:
    """Find the most probable mask that obeys the rules. A valid argmax comes back unchanged.

    Args:
        log_probs: ``(K, *spatial)`` log-probabilities or softmax logits of one picture or volume. ``-inf`` is fine.
        rules: What a valid mask is. An order stands for its forbidden contacts.

    Returns:
        The labels, and how they came about.

    Example:
        >>> probs = np.array([[[0.9, 0.1]], [[0.05, 0.4]], [[0.05, 0.5]]])
        >>> decode(np.log(probs), ClassOrder.chain(3)).labels
        array([[0, 1]], dtype=uint8)
    """
    rules = Rules.of_order(rules) if isinstance(rules, ClassOrder) else rules
    if log_probs.ndim - 1 not in RANKS or len(log_probs) != len(rules.order):
        count = len(rules.order)
        raise OrdsegError(f"expected ({count}, H, W) or ({count}, D, H, W) scores, not {log_probs.shape}")
    if log_probs.size:
        check_log_scale(log_probs.min(), log_probs.max(), log_probs.reshape(len(log_probs), -1)[:, 0].tolist())
    scores = np.ascontiguousarray(log_probs, np.float32)
    argmax = most_probable_labels(scores)
    return Decoded(argmax) if obeys(argmax, rules) else make_valid(argmax, scores, rules)


def check_log_scale(low: float, high: float, first_pixel: list[float]) -> None:
    """Raise if scores with this range, and these values at one pixel, are no log-probabilities or logits."""
    if np.isnan(high):
        raise OrdsegError("the log-probabilities hold NaN, so no labelling is the most probable")
    if low >= 0 and high <= 1 and abs(sum(first_pixel) - 1) < _ROUNDING:
        raise OrdsegError("these are probabilities; decoding takes their logarithms, or logits")


def make_valid(argmax: Labels, log_probs: LogProbs, rules: Rules) -> Decoded:
    """:func:`decode` for a caller who has the argmax, and has found that it breaks a rule."""
    budget = STEPS_PER_PIXEL * max(argmax.size, _FEWEST_PIXELS)
    labels, exact = (_decode_stack if rules.stack else _decode_contacts)(argmax, log_probs, rules, budget)
    return Decoded.of(labels, argmax, exact, rules.order)


def most_probable_labels(log_probs: LogProbs) -> Labels:
    """The argmax over the first axis. NumPy's own would copy all the scores into another layout first."""
    labels, best = np.zeros(log_probs.shape[1:], np.uint8), log_probs[0].copy()
    for label, scores in enumerate(log_probs[1:], start=1):
        np.maximum(labels, (scores > best) * np.uint8(label), out=labels)
        np.maximum(best, scores, out=best)
    return labels


def _decode_stack(argmax: Labels, log_probs: LogProbs, rules: Rules, budget: int) -> tuple[Labels, bool]:
    layers, exact = fit_stack(log_probs, rules, budget)
    if not rules.free:
        return layers, exact
    labels, scores = layers.copy(), log_probs.reshape(len(log_probs), -1)
    differing = np.flatnonzero(layers != argmax)
    for label in rules.free:
        wins = (scores[label, differing] > scores[labels.flat[differing], differing]) | (
            argmax.flat[differing] == label
        )
        labels.flat[differing[wins]] = label
    for label, most in rules.pieces:
        pixels, _ = extra_pieces(labels, log_probs, rules, label, most)
        labels.flat[pixels] = layers.flat[pixels]
    return labels, exact


def _decode_contacts(argmax: Labels, log_probs: LogProbs, rules: Rules, budget: int) -> tuple[Labels, bool]:
    labels, chain = argmax.copy(), chain_of(rules, argmax.ndim)
    clashing = clashing_pixels(labels, rules)
    exact = not clashing.size or (chain is not None and cut_chain(labels, log_probs, clashing, chain, budget))
    if not exact:
        left_over = clashing if chain is None else clashing_pixels(labels, rules)
        repair(labels, log_probs, left_over, rules, budget // 2)
    _remove_extra_pieces(labels, log_probs, rules, budget // 8)
    return labels, exact


def _remove_extra_pieces(labels: Labels, log_probs: LogProbs, rules: Rules, budget: int) -> None:
    """Removing a piece may leave a forbidden contact, and repairing that may make a piece.

    So after a few rounds, both only move pixels towards the root class, which has to end.
    """
    outermost_first = sorted(rules.pieces, key=lambda rule: rules.order.depth[rule[0]])
    rounds, changed = 0, bool(rules.pieces)
    while changed:
        gentle, changed = rounds < _GENTLE_ROUNDS, False
        for label, most in outermost_first:
            pixels, likeliest = extra_pieces(labels, log_probs, rules, label, most)
            labels.flat[pixels] = likeliest if gentle else root_class(rules)
            changed |= bool(pixels.size)
        if changed and (clashing := clashing_pixels(labels, rules)).size:
            repair(labels, log_probs, clashing, rules, budget if gentle else 0)
        rounds += 1
