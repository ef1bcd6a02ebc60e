"""Learning from the training masks whatever rules the user has not declared."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.order import ClassOrder
from ordseg.rules.declared import DeclaredRules
from ordseg.rules.pieces import label_pieces
from ordseg.rules.real_contacts import contacts_never_seen, forbidden_by_axis, rules_of_real_contacts
from ordseg.rules.rule_set import CONTACTS, STACK, STEPS, Rules
from ordseg.rules.stack_learning import axis_across_layers, find_stack, has_flat_borders
from ordseg.rules.stack_measures import FoundStack, measure_stack
from ordseg.sample import Labels
from ordseg.scores import Counts
from ordseg.scores.contacts import border_lengths

_LEAST_DECLARED_SHARE = 0.75  # of the columns; below it, a declared stack is a mistake
_FEWEST_MASKS = 8  # that hold a class, for a rule on its pieces
_MOST_PIECES = 2  # Beyond a pair, a count is that of the objects in view, and no anatomy.
_SLIPS = 0.04  # of the masks
_SPECK = 0.02  # of a region's pixels


class MaskEvidence(NamedTuple):
    """What the training masks show.

    Attributes:
        contacts: ``[axis, a, b]`` in all of them, away from their edges.
        class_pixels: ``[mask, class]`` for all of them.
        sample: Gives some of them. It is called only if a rule needs to see whole masks.
    """

    contacts: Counts
    class_pixels: Counts
    sample: Callable[[], Sequence[Labels]]


class Learnt(NamedTuple):
    """The rules, and by their names what the masks showed for each."""

    rules: Rules
    evidence: dict[str, str]


def learn_rules(declared: DeclaredRules, masks: MaskEvidence, only_contacts: bool = False) -> Learnt:
    """Complete the declared rules.

    Args:
        declared: What the user has stated.
        masks: The training masks.
        only_contacts: Add no rule. The order's contacts that the masks really have are still allowed.
    """
    order, rank = declared.order, len(masks.contacts)
    if declared.axis is not None and -declared.axis > rank:
        raise OrdsegError("stack_axis=depth is for volumes, and these images have two axes")
    if only_contacts or declared.forbid is not None:
        rules = rules_of_real_contacts(order, border_lengths(masks.contacts))
    else:
        rules = Rules(order, forbidden_by_axis(order, masks.contacts))
        rules = rules.forbidding([contacts_never_seen(order, masks.contacts, masks.class_pixels)] * 3)
    rules, evidence = replace(rules, free=declared.free or ()), {}

    if found := _stack(declared, masks, only_contacts):
        rules = replace(rules, stack=found.stack, free=found.free)
        evidence[STACK] = f"{found.share:.1%} of the columns of {len(masks.sample())} masks"
        if declared.max_steps is None:
            evidence[STEPS] = "one more than its steepest step in nine masks of ten"
    elif declared.pieces is None and not only_contacts and order.is_tree:
        for label in np.flatnonzero(order.depth).tolist():
            if usual := _usual_pieces(masks.sample(), rules, label):
                rules = replace(rules, pieces=(*rules.pieces, (label, usual[0])))
                evidence[rules.pieces_name(label)] = usual[1]

    rules = declared.over(rules)
    broken = masks.contacts[rules.forbidden(rank)].sum() / max(masks.contacts.sum(), 1)
    evidence[CONTACTS] = f"{broken:.2%} of the borders in {len(masks.class_pixels)} masks are such contacts"
    return Learnt(rules, evidence)


def stack_in(masks: MaskEvidence, free: tuple[int, ...] | None = None) -> FoundStack | None:
    """The stack that masks have, if any. Most sets are told to have none without reading a mask."""
    return find_stack(masks.sample(), masks.contacts, free) if has_flat_borders(masks.contacts) else None


def order_of_stack(stack: FoundStack, names: Sequence[str]) -> ClassOrder:
    """The chain of a stack's classes as a column first meets them. Its free classes stand apart."""
    layers = list(dict.fromkeys(stack.stack.levels))
    return ClassOrder.from_edges(names, pairwise(layers))


def _stack(declared: DeclaredRules, masks: MaskEvidence, only_contacts: bool) -> FoundStack | None:
    if declared.levels:
        return _declared_stack(declared, declared.levels, masks)
    if declared.levels is not None or only_contacts:
        return None
    found = stack_in(masks, declared.free)
    limits_a_layer = found and any(label in found.stack.levels for label, _ in declared.pieces or ())
    return None if limits_a_layer else found


def _declared_stack(declared: DeclaredRules, levels: tuple[int, ...], masks: MaskEvidence) -> FoundStack:
    axis, free = declared.axis or axis_across_layers(masks.contacts), declared.free or ()
    found = measure_stack(masks.sample(), levels, free, axis)
    if found.share < _LEAST_DECLARED_SHARE:
        is_reversed = measure_stack(masks.sample(), levels[::-1], free, axis).share >= _LEAST_DECLARED_SHARE
        remedy = "reverse it: it begins at the top or the left" if is_reversed else "check it, `free` and `stack_axis`"
        raise OrdsegError(f"only {found.share:.0%} of the training masks' columns pass through `stack`; {remedy}")
    return found


def _usual_pieces(masks: Sequence[Labels], rules: Rules, label: int) -> tuple[int, str] | None:
    """The number of pieces that a class's region nearly never exceeds, and the evidence, if there is such a number."""
    if len(masks) < _FEWEST_MASKS:
        return None
    counts: list[int] = []
    with_specks: list[int] = []
    for mask in masks:
        numbers, count = label_pieces(mask, rules, label)
        if count:
            sizes = np.bincount(numbers.ravel())[1:] if count > 1 else np.ones(1)
            counts.append(int(np.count_nonzero(sizes > _SPECK * sizes.sum())) or count)
            with_specks.append(count)
        if np.count_nonzero(np.greater(with_specks, _MOST_PIECES)) > len(masks) / 2:
            return None  # There are many objects, and the other masks need not be counted.
    if len(counts) < _FEWEST_MASKS:
        return None

    most = int(np.median(counts))
    obeying = np.count_nonzero(np.less_equal(counts, most))
    specks_are_objects = np.median(with_specks) > most  # Slips would not be in most masks.
    if most > _MOST_PIECES or specks_are_objects or obeying < (1 - _SLIPS) * len(counts):
        return None
    return most, f"{obeying} of {len(counts)} masks"
