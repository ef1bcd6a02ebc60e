"""Where the pixels of a picture or a volume lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ordseg.errors import OrdsegError

Shape = tuple[int, ...]
"""The pixels along each array axis: ``(H, W)`` or ``(D, H, W)``."""

RANKS = (2, 3)


@dataclass(frozen=True)
class Grid:
    """The shape, spacing and position of an image's pixels.

    The grid says how many axes are spatial. An array's shape cannot: ``(40, 56, 3)`` may be a colour picture or
    a narrow volume.

    Args:
        shape: The pixels along each array axis.
        spacing: The distance between neighbouring pixels along each axis. By default 1.
        unit: The unit of ``spacing`` and ``origin``.
        origin: The position of the first pixel's centre along each axis. By default 0.

    Example:
        >>> grid = Grid((10, 200, 300), spacing=(8, 1, 1), unit="mm")
        >>> grid.resized((10, 100, 150)).spacing
        (8.0, 2.0, 2.0)
    """

    shape: Shape
    spacing: tuple[float, ...] = ()
    unit: str = "px"
    origin: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        rank = len(self.shape)
        object.__setattr__(self, "shape", tuple(self.shape))
        object.__setattr__(self, "spacing", tuple(map(float, self.spacing)) or (1.0,) * rank)
        object.__setattr__(self, "origin", tuple(map(float, self.origin)) or (0.0,) * rank)
        if rank not in RANKS or min(self.shape) < 1:
            raise OrdsegError(f"a grid needs 2 or 3 axes with at least one pixel each, not the shape {self.shape}")
        if len(self.spacing) != rank or len(self.origin) != rank or not all(step > 0 for step in self.spacing):
            raise OrdsegError(f"{self} needs a positive spacing and an origin for each of its {rank} axes")

    @property
    def rank(self) -> int:
        """The number of spatial axes."""
        return len(self.shape)

    @property
    def pixels(self) -> int:
        """The number of pixels."""
        return math.prod(self.shape)

    def resized(self, shape: Sequence[int]) -> Self:
        """The grid that covers the same field with ``shape`` pixels."""
        spacing, origin = [], []
        for old_side, new_side, step, first in zip(self.shape, shape, self.spacing, self.origin, strict=True):
            new_step = step * old_side / new_side
            spacing.append(new_step)
            origin.append(first + (new_step - step) / 2)  # the field's edge stays, and so the first centre moves
        return replace(self, shape=tuple(shape), spacing=tuple(spacing), origin=tuple(origin))

    def cropped(self, start: Sequence[int], shape: Sequence[int]) -> Self:
        """The grid of the window of ``shape`` that begins at the pixel ``start``."""
        origin = (first + index * step for first, index, step in zip(self.origin, start, self.spacing, strict=True))
        return replace(self, shape=tuple(shape), origin=tuple(origin))


def window(start: Sequence[int], shape: Sequence[int]) -> tuple[Any, ...]:
    """The index that cuts a window of ``shape`` out of the last axes of an array or a tensor."""
    return ..., *(slice(first, first + side) for first, side in zip(start, shape, strict=True))


def format_shape(shape: Sequence[int]) -> str:
    """A shape as people write sizes, with the width first.

    >>> format_shape((480, 640))
    '640x480'
    """
    return "x".join(map(str, reversed(shape)))


def check_same_shape(name: object, shape: Sequence[int], other: object, other_shape: Sequence[int]) -> None:
    """Raise unless two files of one sample have the same pixels along every spatial axis."""
    if tuple(shape) != tuple(other_shape):
        turned = sorted(shape) == sorted(other_shape)
        remedy = "turn it to match the picture as viewers show it" if turned else "export both at one size"
        raise OrdsegError(
            f"{name}: its size is {format_shape(shape)}, but {other} is {format_shape(other_shape)}; {remedy}"
        )
