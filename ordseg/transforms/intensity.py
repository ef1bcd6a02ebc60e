"""Changes to an image's values."""

import numpy as np
import torch
from torch import Tensor

from ordseg.files.pixel_format import PixelFormat

_LUMA = (0.299, 0.587, 0.114)


def pixel_format_of(images: Tensor) -> PixelFormat:
    """The format of ``(N, C, *spatial)`` images. Unless they are bytes, this waits for their device."""
    if images.dtype == torch.uint8:
        return PixelFormat(images.shape[1], "uint8", 0.0, 255.0)
    low, high = images.float().aminmax()
    return PixelFormat(
        images.shape[1], "uint16" if images.dtype == torch.uint16 else "float32", float(low), float(high)
    )


def convert_pixels(images: Tensor, source: PixelFormat, target: PixelFormat) -> Tensor:
    """Bring images to another bit depth, or from grey to RGB or back.

    Args:
        images: ``(N, C, *spatial)`` values on the scale of ``source``. Augmentation may have made floats of them.
        source: Their format.
        target: The format wanted. Where the factor between the two would be a guess, that is an error.

    Returns:
        The images in the type of ``target``, or the same tensor if both formats mean the same.

    Example:
        >>> white = torch.full((1, 1, 1, 1), 65535.0)
        >>> convert_pixels(white, PixelFormat(1, "uint16", 0, 65535), PixelFormat(3, "uint8", 0, 255)).flatten()
        tensor([255, 255, 255], dtype=torch.uint8)
    """
    if target.includes(source):
        return images
    values = images.float() * target.gain_from(source)
    if source.channels > target.channels:
        red, green, blue = values.split(1, dim=1)
        values = _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue
    if target.dtype != "float32":
        dtype = getattr(torch, target.dtype)
        values = values.round_().clamp_(0, torch.iinfo(dtype).max).to(dtype)
    return values.expand(-1, target.channels, *values.shape[2:])


def jitter_brightness_contrast(
    images: Tensor, brightness: float, contrast: float, pixels: PixelFormat, random: np.random.Generator
) -> Tensor:
    """Change each float image's gain by up to ``contrast``, and shift it by up to ``brightness`` of the range."""
    one_per_image = (len(images), *(1,) * (images.ndim - 1))
    draws = torch.tensor(random.uniform(-1, 1, (2, *one_per_image)), dtype=torch.float32)
    gain, shift = draws.to(images.device, non_blocking=True)
    low, high = pixels.low, pixels.high
    images = (images - low).mul_(1 + contrast * gain)
    return images.add_(low + brightness * (high - low) * shift).clamp_(low, high)
