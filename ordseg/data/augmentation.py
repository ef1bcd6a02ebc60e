"""Random changes to a whole batch, on its device."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from kornia.geometry import create_meshgrid, get_affine_matrix2d, remap
from torch import Tensor

from ordseg.errors import OrdsegError
from ordseg.files.geometry import UPRIGHT_ROTATION, lopsided_axes
from ordseg.order import IGNORE
from ordseg.scores import Counts


@dataclass(frozen=True)
class Augmentation:
    """What to change at random. 0 or false switches a change off; null lets the training masks decide.

    Args:
        rotation: The largest angle in degrees; half of the images are rotated. By default 180, or 10 where
            the classes are stacked.
        horizontal_flip: By default on, unless the classes follow each other from left to right.
        vertical_flip: By default on, unless the classes follow each other from top to bottom.
        crop: The largest share of each side that is cut away, before the rest is enlarged again.
        brightness: The largest shift, as a share of the images' range.
        contrast: The largest change of gain.
    """

    rotation: float | None = None
    horizontal_flip: bool | None = None
    vertical_flip: bool | None = None
    crop: float = 0.15
    brightness: float = 0.1
    contrast: float = 0.1

    def __post_init__(self) -> None:
        if not all(0 <= share < 1 for share in (self.crop, self.brightness, self.contrast)):
            raise OrdsegError("augment.crop, augment.brightness and augment.contrast are shares from 0 to below 1")

    def fitted_to(self, contacts: Counts) -> Self:
        """With the open choices made, given the training masks' ``[axis, a, b]`` contacts."""
        vertical, horizontal = lopsided_axes(contacts)
        upright = vertical or horizontal or False in (self.vertical_flip, self.horizontal_flip)
        return replace(
            self,
            rotation=(UPRIGHT_ROTATION if upright else 180) if self.rotation is None else self.rotation,
            horizontal_flip=not horizontal if self.horizontal_flip is None else self.horizontal_flip,
            vertical_flip=not vertical if self.vertical_flip is None else self.vertical_flip,
        )

    @property
    def flips(self) -> tuple[int, ...]:
        """The axes that are flipped."""
        return tuple(axis for axis, on in ((-1, self.horizontal_flip), (-2, self.vertical_flip)) if on)

    def apply(
        self, images: Tensor, masks: Tensor, bounds: tuple[float, float], random: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """Float images within ``bounds``, and int64 masks that are ignored wherever the warp left the image."""
        images = images.float()
        if self.rotation or self.crop or self.flips:
            x, y = self._source_positions(images, random)
            images = remap(images, x, y, padding_mode="reflection", align_corners=True)
            # Nearest only, and shifted so that the zeros from outside the image come back as ignored.
            shifted = masks.unsqueeze(1).float() - IGNORE
            masks = remap(shifted, x, y, mode="nearest", align_corners=True).squeeze(1) + IGNORE
        if self.brightness or self.contrast:
            low, high = bounds
            draws = torch.tensor(random.uniform(-1, 1, (2, len(images), 1, 1, 1)), dtype=torch.float32)
            gain, shift = draws.to(images.device, non_blocking=True)
            images = (images - low).mul_(1 + self.contrast * gain)
            images = images.add_(low + self.brightness * (high - low) * shift).clamp_(low, high)
        return images, masks.long()

    def _source_positions(self, images: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Where each new pixel comes from. Flips, rotation and crop make one warp, which blurs only once."""
        count, _, height, width = images.shape
        centre = np.broadcast_to([(width - 1) / 2, (height - 1) / 2], (count, 2))
        kept = 1 - random.uniform(0, self.crop, (count, 1))
        shift = random.uniform(-1, 1, (count, 2)) * (1 - kept) * centre
        flipped = (random.random((count, 2)) < 0.5) & [bool(self.horizontal_flip), bool(self.vertical_flip)]
        angle = random.uniform(-1, 1, count) * (self.rotation or 0) * (random.random(count) < 0.5)
        parts = (shift, centre, np.where(flipped, -kept, kept), angle)
        matrix = get_affine_matrix2d(*(torch.tensor(part, dtype=torch.float32) for part in parts))
        rows = matrix[:, :2, :, None, None].to(images.device, non_blocking=True)
        x, y = create_meshgrid(height, width, normalized_coordinates=False, device=images.device)[0].unbind(-1)
        source = (rows[:, :, 0] * x[:1] + rows[:, :, 2]) + rows[:, :, 1] * y[:, :1]
        return source[:, 0], source[:, 1]
