"""Affine warps of images together with their masks."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import grid_sample

from ordseg.catalog.augmentation import Augmentation
from ordseg.order import IGNORE


def warp(images: Tensor, masks: Tensor, matrices: NDArray[np.float64]) -> tuple[Tensor, Tensor]:
    """Resample ``(N, C, *spatial)`` float images and their masks.

    Args:
        images: They are mirrored where the warp leaves them.
        masks: They are ignored there.
        matrices: ``(N, rank, rank + 1)``. Each says where a new pixel comes from, in torch's convention: x, the
            last axis, comes first, and each axis runs from -1 to 1.

    Returns:
        The images and the masks, both as floats.
    """
    positions = _source_positions(torch.tensor(matrices, dtype=torch.float32), masks.shape[1:], images.device)
    images = grid_sample(images, positions, padding_mode="reflection", align_corners=False)
    # Shifted, so that the zeros from outside the image come back as ignored.
    shifted = masks.unsqueeze(1).float() - IGNORE
    return images, grid_sample(shifted, positions, mode="nearest", align_corners=False).squeeze(1) + IGNORE


def random_matrices(
    settings: Augmentation, count: int, shape: Sequence[int], random: np.random.Generator
) -> NDArray[np.float64]:
    """Draw ``count`` matrices for :func:`warp`. Flips, rotation and crop make one warp, which blurs only once."""
    rank = len(shape)
    kept = 1 - random.uniform(0, settings.crop, (count, 1))
    shift = random.uniform(-1, 1, (count, rank)) * (1 - kept)
    may_flip = [-1 - position in settings.flips for position in range(rank)]
    flipped = (random.random((count, rank)) < 0.5) & may_flip
    degrees = random.uniform(-1, 1, count) * (settings.rotation or 0) * (random.random(count) < 0.5)

    # Every axis runs from -1 to 1 whatever its length, so a true rotation needs the aspect ratio.
    cos, sin, aspect = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), shape[-2] / shape[-1]
    rotation = np.tile(np.eye(rank), (count, 1, 1))
    rotation[:, 0, 0], rotation[:, 0, 1] = cos, -sin * aspect
    rotation[:, 1, 0], rotation[:, 1, 1] = sin / aspect, cos
    linear = rotation * np.where(flipped, -kept, kept)[:, None, :]
    return np.concatenate([linear, shift[:, :, None]], axis=2)


def _source_positions(matrices: Tensor, shape: Sequence[int], device: torch.device) -> Tensor:
    """``(N, *shape, rank)``, as ``affine_grid`` gives it. Adding one axis at a time is quicker on a CPU."""
    rank = len(shape)
    *steps, positions = matrices.to(device, non_blocking=True).view(-1, rank, *(1,) * rank, rank + 1).unbind(-1)
    for position, step in enumerate(steps):
        side = shape[-1 - position]
        centres = torch.linspace(1 / side - 1, 1 - 1 / side, side, device=device)
        positions = positions + step * centres.view(side, *(1,) * position)
    return positions.movedim(1, -1)
