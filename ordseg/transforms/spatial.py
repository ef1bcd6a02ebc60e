"""Resizing, padding and cropping."""

import math
from collections.abc import Callable, Sequence
from operator import truediv

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from ordseg.errors import OrdsegError
from ordseg.grid import window
from ordseg.transforms.large_scores import bands, is_large, zero_scores

Forward = Callable[[Tensor], Tensor]
"""From ``(N, C, *spatial)`` images to ``(N, K, *spatial)`` logits."""

_MOST_SHRINKAGE_ON_A_GPU = 64  # CUDA's antialiasing runs out of shared memory at about 94.


def resize(values: Tensor, shape: Sequence[int] | None) -> Tensor:
    """Resize linearly, with antialiasing along the axes that shrink.

    Args:
        values: ``(N, C, *spatial)`` images or logits.
        shape: The new side of each spatial axis. None leaves the values as they are.

    Returns:
        ``(N, C, *shape)`` values of the same type.

    Example:
        >>> resize(torch.ones(1, 1, 6, 8, 10), (3, 4, 20)).shape
        torch.Size([1, 1, 3, 4, 20])
    """
    if shape is None:
        return values
    check_rank(values, shape)
    any_size = torch.compiler.is_exporting()  # An exported model must not branch on the example's size.
    if not any_size and tuple(shape) == values.shape[2:]:
        return values
    if not (values.is_floating_point() or (values.dtype == torch.uint8 and values.is_cpu)):
        # As floats, a large image is narrowed band by band first.
        parts = [values[:, :, rows] for rows in bands(values.shape)]
        narrowed = torch.cat([resize(part.float(), (part.shape[2], *shape[1:])) for part in parts], dim=2)
        return resize(narrowed, shape).round_().to(values.dtype)
    if not (any_size or values.is_cpu) and max(map(truediv, values.shape[2:], shape)) > _MOST_SHRINKAGE_ON_A_GPU:
        return resize(values.cpu(), shape).to(values.device)
    if len(shape) == 2:
        shrinks = any_size or shape[0] < values.shape[2] or shape[1] < values.shape[3]
        return interpolate(values, tuple(shape), mode="bilinear", antialias=shrinks)

    # torch antialiases only pictures. So resize the slices, and then a picture with one row for each slice.
    slices = resize(values.flatten(1, 2), shape[1:])
    rows = slices.reshape(*values.shape[:3], math.prod(shape[1:]))
    return resize(rows, (shape[0], rows.shape[3])).reshape(*values.shape[:2], *shape)


def resize_scores(logits: Tensor, shape: Sequence[int]) -> Tensor:
    """:func:`resize` for logits, of which the result may be too large for their device."""
    full_shape = (*logits.shape[:2], *shape)
    if not is_large(full_shape) or logits.shape == full_shape:
        return resize(logits, shape)
    source = resize(logits, (min(logits.shape[2], shape[0]), *logits.shape[3:]))
    length, resized = source.shape[2], zero_scores(full_shape, logits.device)
    for rows in bands(full_shape):
        centres = (torch.arange(rows.start, rows.stop, dtype=torch.float64) + 0.5) * length / shape[0] - 0.5
        before, weight = centres.clamp_(min=0).long(), centres.frac().to(source).view(-1, *(1,) * (len(shape) - 1))
        band = source[:, :, before].lerp(source[:, :, (before + 1).clamp(max=length - 1)], weight)
        resized[:, :, rows] = resize(band, (len(before), *shape[1:]))
    return resized


def pad_to(images: Tensor, shape: Sequence[int]) -> Tensor:
    """Repeat the far edge of each spatial axis until the images have a shape.

    Args:
        images: ``(N, C, *spatial)`` floats.
        shape: At least as large as theirs.

    Returns:
        ``(N, C, *shape)`` images.

    Example:
        >>> pad_to(torch.tensor([[[[1.0, 2.0]]]]), (1, 4))
        tensor([[[[1., 2., 2., 2.]]]])
    """
    check_rank(images, shape)
    if not torch.compiler.is_exporting() and tuple(shape) == images.shape[2:]:
        return images
    missing = [wanted - side for wanted, side in zip(shape, images.shape[2:], strict=True)]
    return pad(images, [amount for after in reversed(missing) for amount in (0, after)], mode="replicate")


def center_crop(values: Tensor, shape: Sequence[int]) -> Tensor:
    """Cut a window out of the middle of the last axes.

    Args:
        values: Images or masks.
        shape: The window's side along each of their last axes.

    Returns:
        A contiguous copy of the window.

    Example:
        >>> center_crop(torch.arange(5)[None], (1, 3))
        tensor([[1, 2, 3]])
    """
    start = [(side - wanted) // 2 for side, wanted in zip(values.shape[-len(shape) :], shape, strict=True)]
    return values[window(start, shape)].contiguous()


def check_rank(values: Tensor, shape: Sequence[int]) -> None:
    """Raise unless ``shape`` has one side for each spatial axis of ``(N, C, *spatial)`` values."""
    if len(shape) != values.ndim - 2:
        raise OrdsegError(f"a shape of {len(shape)} axes does not fit (N, C, *spatial) of {tuple(values.shape)}")
