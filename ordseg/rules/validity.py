"""Checking a mask against the rules."""

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.grid import Shape
from ordseg.order import IGNORE
from ordseg.rules.pieces import label_pieces
from ordseg.rules.rule_set import Rules
from ordseg.sample import Labels
from ordseg.scores.contacts import changes


def obeys(labels: Labels, rules: Rules) -> bool:
    """Check whether a mask is valid.

    Args:
        labels: The uint8 labels of one picture or volume. Ignored pixels, 255, may touch anything.
        rules: What a valid mask is.

    Returns:
        Whether it obeys them all.

    Example:
        >>> from ordseg import ClassOrder
        >>> obeys(np.uint8([[0, 1, 2], [0, 0, 2]]), Rules.of_order(ClassOrder.chain(3)))
        False
    """
    if not labels.size:
        return True
    if rules.stack:
        from ordseg.rules.surfaces_of_stack import obeys_stack  # Only a stack is worth the import of numba.

        check_fits(labels.shape, rules)
        if not obeys_stack(labels, rules):
            return False
    elif clashing_pixels(labels, rules).size:
        return False
    return all(label_pieces(labels, rules, label)[1] <= most for label, most in rules.pieces)


def clashing_pixels(labels: Labels, rules: Rules) -> NDArray[np.int64]:
    """The flat positions on either side of each forbidden contact. A pixel may come up several times."""
    forbidden, flat, found = rules.forbidden(labels.ndim), labels.ravel(), [np.empty(0, np.int64)]
    for along_axis, (first, second) in zip(forbidden, changes(labels) if forbidden.any() else (), strict=False):
        clashes = np.pad(along_axis, (0, IGNORE + 1 - len(along_axis)))[flat[first], flat[second]]
        found += [first[clashes], second[clashes]]
    return np.concatenate(found)


def check_fits(shape: Shape, rules: Rules) -> None:
    """Raise if no mask of this shape can obey the rules."""
    if rules.stack is None:
        return
    if -rules.stack.axis > len(shape):
        raise OrdsegError("the stack runs through the depth of a volume, but this is a picture")
    if (length := shape[rules.stack.axis]) < (needed := rules.stack.always_there.sum()):
        raise OrdsegError(f"its columns have {length} pixels, too few for the {needed} layers that are always there")
