"""Which random changes training makes. ``ordseg.transforms`` makes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ordseg.errors import OrdsegError

UPRIGHT_ROTATION = 10
"""The largest rotation, in degrees, for stacked classes."""

_FLIP_AXES = {"horizontal_flip": -1, "vertical_flip": -2, "depth_flip": -3}


@dataclass(frozen=True)
class Augmentation:
    """What to change at random. 0 or false switches a change off; null lets the training masks decide.

    Args:
        rotation: The largest angle in degrees; half of the images are rotated. By default 180, or 10 where
            the classes are stacked. A volume is rotated within its slices.
        horizontal_flip: By default on, unless the classes follow each other from left to right.
        vertical_flip: By default on, unless the classes follow each other from top to bottom.
        crop: The largest share of each side that is cut away, before the rest is enlarged again.
        brightness: The largest shift, as a share of the images' range.
        contrast: The largest change of gain.
        depth_flip: For volumes. By default on, unless the classes follow each other from slice to slice.

    Example:
        >>> strata = Augmentation().decided(stacked=(True, False))
        >>> strata.rotation, strata.vertical_flip, strata.horizontal_flip
        (10, False, True)
    """

    rotation: float | None = None
    horizontal_flip: bool | None = None
    vertical_flip: bool | None = None
    crop: float = 0.15
    brightness: float = 0.1
    contrast: float = 0.1
    depth_flip: bool | None = None

    def __post_init__(self) -> None:
        if not all(0 <= share < 1 for share in (self.crop, self.brightness, self.contrast)):
            raise OrdsegError("augment.crop, augment.brightness and augment.contrast are shares from 0 to below 1")

    def decided(self, stacked: Sequence[bool]) -> Self:
        """Make the open choices.

        Args:
            stacked: For each axis of the images, whether the classes are stacked along it.

        Returns:
            The augmentation with a value for everything that those images have.
        """
        choices: dict[str, Any] = {
            name: not stacked[axis] for name, axis in _FLIP_AXES.items() if -axis <= len(stacked)
        }
        if self.depth_flip and "depth_flip" not in choices:
            raise OrdsegError("augment.depth_flip is for volumes, and these images have two axes")
        upright = any(stacked[-2:]) or False in (self.vertical_flip, self.horizontal_flip)
        choices["rotation"] = UPRIGHT_ROTATION if upright else 180
        return replace(self, **{name: choice for name, choice in choices.items() if getattr(self, name) is None})

    @property
    def flips(self) -> tuple[int, ...]:
        """The axes that are flipped, counted from the last."""
        return tuple(axis for name, axis in _FLIP_AXES.items() if getattr(self, name))
