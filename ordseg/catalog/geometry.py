"""How large the images must stay for thin layers to survive."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.grid import Shape
from ordseg.order import ClassOrder
from ordseg.rules.rule_set import Rules
from ordseg.sample import Labels, resize_labels
from ordseg.scores import class_dice, contact_surface, count_confusion, count_contacts

Size = int | tuple[int, ...]
"""A shape, or one side for all the axes."""

_CANDIDATE_SIDES = {2: (128, 256, 384), 3: (64, 96)}  # by rank; the sides of squares or cubes with as many pixels
_NARROWINGS = 4, 2, 1
_SIDE_STEP = 16
_MIN_ROUND_TRIP_DICE = 0.93
_MAX_ADDED_CONTACT_SURFACE = 0.005


class Geometry(NamedTuple):
    """Images are resized to ``size``, then training takes windows of ``crop``. None skips a step."""

    size: Shape | None
    crop: Shape | None


def check_size(argument: str, size: Size | None) -> Size | None:
    """The value of an option such as ``size``, if it can be a size."""
    if size is not None and np.min(size, initial=2) < 2:
        raise OrdsegError(f"{argument}={size} must be at least 2 pixels")
    return size


def shape_of(argument: str, size: Size | None, rank: int) -> Shape | None:
    """The shape that an option such as ``size`` stands for, in images of ``rank`` axes."""
    if size is None:
        return None
    shape = (size,) * rank if isinstance(size, int) else tuple(size)
    if len(shape) != rank:
        raise OrdsegError(f"{argument}={size} must be one number, or one for each of the images' {rank} axes")
    return shape


def choose_geometry(masks: Sequence[Labels], rules: Rules) -> Geometry:
    """The smallest size that thin layers survive; crops at full resolution if there is none.

    A stack is shrunk along its layers first, and is never cropped across them: a network that sees only part of a
    column cannot tell the top from the bottom.
    """
    typical = np.median([mask.shape for mask in masks], axis=0)
    rank = len(typical)
    typical_side, sides, order = math.prod(typical) ** (1 / rank), _CANDIDATE_SIDES[rank], rules.as_order(rank)
    for side in sides:
        for narrowing in _NARROWINGS if rules.stack else (1,):
            size = _shrunk(typical, side, rules.stack.axis if rules.stack else 0, narrowing)
            if _layers_survive(masks, size, order):
                return Geometry(size, None)
        if typical_side <= side:
            break
    if len({mask.shape for mask in masks}) == 1 and typical_side <= sides[-1]:
        return Geometry(masks[0].shape, None)
    if rules.stack is None:
        return Geometry(None, (sides[0],) * rank)
    size = tuple(round(side) for side in typical)  # One height for all, so that no image is taller than the window.
    crop = [min(side, sides[0]) for side in size]
    crop[rules.stack.axis] = size[rules.stack.axis]
    return Geometry(size, tuple(crop))


def _shrunk(shape: NDArray[np.float64], side: int, axis: int, narrowing: float) -> Shape:
    """A shape with the pixels of a square or cube of ``side``, whose ``axis`` is shrunk ``narrowing`` times less."""
    rank = len(shape)
    share = min(1, side**rank / math.prod(shape))
    own_scale = min(1, (share * narrowing ** (rank - 1)) ** (1 / rank))
    scales = np.full(rank, (share / own_scale) ** (1 / (rank - 1)))
    scales[axis] = own_scale
    steps = np.ceil(shape * scales / _SIDE_STEP - 0.25).clip(min=1)  # rounding mostly up, since shrinking loses detail
    return tuple(int(count) * _SIDE_STEP for count in steps)


def evenly_spaced(count: int, most: int = 16) -> list[int]:
    """At most ``most`` positions, evenly spaced among ``count``."""
    return sorted(set(np.linspace(0, count - 1, min(most, count)).astype(int).tolist()))


def _layers_survive(masks: Sequence[Labels], size: Shape, order: ClassOrder) -> bool:
    """Whether masks keep their classes and their order when they are shrunk to ``size`` and enlarged again."""
    count = len(order)
    confusion = np.zeros((count, count), dtype=np.int64)
    before, after = np.zeros((2, len(size), count, count), dtype=np.int64)
    for mask in masks:
        small = resize_labels(mask, size)
        confusion += count_confusion(mask, resize_labels(small, mask.shape), count)
        before += count_contacts(mask, count)
        after += count_contacts(small, count)
    dice = np.nan_to_num(class_dice(confusion), nan=1)
    added = contact_surface(after, order) - contact_surface(before, order)
    return bool((dice >= _MIN_ROUND_TRIP_DICE).all() and added <= _MAX_ADDED_CONTACT_SURFACE)
