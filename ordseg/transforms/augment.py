"""Random changes to a whole training batch, on its device."""

import numpy as np
from torch import Tensor

from ordseg.catalog.augmentation import Augmentation
from ordseg.files.pixel_format import PixelFormat
from ordseg.transforms.intensity import jitter_brightness_contrast
from ordseg.transforms.warp import random_matrices, warp


def augment(
    images: Tensor, masks: Tensor, settings: Augmentation, pixels: PixelFormat, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Flip, rotate and crop a batch at random, and change its brightness and contrast.

    Args:
        images: ``(N, C, *spatial)`` of any type.
        masks: ``(N, *spatial)`` labels.
        settings: Which changes to make.
        pixels: The images' format, whose range they stay in.
        random: Makes the draws.

    Returns:
        Float images, and int64 masks that are ignored wherever the warp left the image.

    Example:
        >>> import torch
        >>> images, masks, grey = torch.rand(2, 1, 4, 6, 8), torch.zeros(2, 4, 6, 8), PixelFormat(1, "float32", 0, 1)
        >>> augment(images, masks, Augmentation(rotation=90), grey, np.random.default_rng(0))[1].shape
        torch.Size([2, 4, 6, 8])
    """
    images = images.float()
    if settings.rotation or settings.crop or settings.flips:
        images, masks = warp(images, masks, random_matrices(settings, len(images), masks.shape[1:], random))
    if settings.brightness or settings.contrast:
        images = jitter_brightness_contrast(images, settings.brightness, settings.contrast, pixels, random)
    return images, masks.long()
