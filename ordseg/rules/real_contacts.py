"""Which contacts the training masks really have, and which are slips of the pen."""

import numpy as np
from numpy.typing import NDArray

from ordseg.order import ClassOrder
from ordseg.rules.rule_set import AXES, Pairs, Rules
from ordseg.sample import Labels
from ordseg.scores import Counts, count_contacts
from ordseg.scores.contacts import border_lengths
from ordseg.scores.gaps import without_thin_gaps

REAL_CONTACT_SHARE = 0.02
"""A contact is real above this share of the shorter of its two classes' borders."""

NEVER_SHARE = 0.002
"""Up to this share, a contact is taken never to occur."""

EDGE_WIDTH = 2
"""Labels are often faulty this close to an image's edge, so contacts there never count as real."""

_FEWEST_SHARED_MASKS = 8
_SHORTEST_TRIMMED_AXIS = 24  # A volume of a few thick slices would be all edge.


def without_edges(labels: Labels, but_along: int | None = None) -> Labels:
    """A mask without both ends of each axis that is long enough."""
    window = [
        slice(EDGE_WIDTH, -EDGE_WIDTH) if side >= _SHORTEST_TRIMMED_AXIS else slice(None) for side in labels.shape
    ]
    if but_along is not None:
        window[but_along] = slice(None)
    return labels[tuple(window)]


def count_interior_contacts(labels: Labels, num_classes: int) -> Counts:
    """``[axis, a, b]``: the contacts of one mask, away from its edges."""
    return count_contacts(without_thin_gaps(without_edges(labels)), num_classes)


def rules_of_real_contacts(order: ClassOrder, borders: Counts) -> Rules:
    """The prohibitions of ``order`` that masks with these ``[a, b]`` border lengths keep, alike along every axis."""
    real = _shares(borders) > REAL_CONTACT_SHARE
    return Rules(order, (tuple(pair for pair in order.forbidden_pairs if not real[pair]),) * len(AXES))


def forbidden_by_axis(order: ClassOrder, contacts: Counts) -> tuple[Pairs, ...]:
    """For depth, vertical and horizontal: the prohibitions of ``order`` that ``[axis, a, b]`` contacts bear out.

    A contact that is real stays forbidden only along an axis where it next to never occurs.
    """
    by_axis = [_shares(along + along.T) for along in contacts]
    real = np.max([_shares(border_lengths(contacts)), *by_axis], axis=0) > REAL_CONTACT_SHARE
    kept = [~real | (shares <= NEVER_SHARE) for shares in by_axis]
    no_depth: list[Pairs] = [()] * (len(AXES) - len(contacts))
    return (*no_depth, *(tuple(pair for pair in order.forbidden_pairs if along[pair]) for along in kept))


def contacts_never_seen(order: ClassOrder, contacts: Counts, class_pixels: Counts) -> Pairs:
    """The classes on different branches of a tree that often share a mask, and still never touch."""
    present = (class_pixels > 0).astype(np.int64)
    often_together = present.T @ present >= _FEWEST_SHARED_MASKS
    unrelated = order.steps + order.steps.T == 0
    never = unrelated & often_together & (_shares(border_lengths(contacts)) <= NEVER_SHARE) & order.is_tree
    return tuple((a, b) for a, b in np.argwhere(np.triu(never, 1)).tolist() if (a, b) not in order.allowed)


def _shares(borders: Counts) -> NDArray[np.float64]:
    """``[a, b]``: the border between two classes, as a share of the shorter of their whole borders."""
    length = borders.sum(axis=1)
    return np.asarray(borders / np.minimum.outer(length, length).clip(min=1))
