"""Shapes, neighbours and precision of the tensors that the maths takes."""

from typing import Any

import torch
from torch import Tensor

from ordseg.errors import OrdsegError
from ordseg.order import ClassOrder


def check_scores(scores: Tensor, order: ClassOrder | None) -> None:
    """Raise unless ``scores`` is ``(N, K, *spatial)`` with one channel per class."""
    if scores.ndim not in (4, 5):
        raise OrdsegError(f"expected scores of shape (N, K, H, W) or (N, K, D, H, W), not {tuple(scores.shape)}")
    if order is not None and scores.shape[1] != len(order):
        raise OrdsegError(f"the scores have {scores.shape[1]} channels, but the order has {len(order)} classes")


def check_pixels(name: str, pixels: Tensor, scores: Tensor) -> None:
    """Raise unless ``pixels`` holds one value for each pixel of ``scores``."""
    expected = (scores.shape[0], *scores.shape[2:])
    if pixels.shape != expected:
        raise OrdsegError(f"{name} has shape {tuple(pixels.shape)}, but the scores need {expected}")


def without_channel(labels: Tensor) -> Tensor:
    """Labels without the channel axis of length one that many loaders give them."""
    return labels[:, 0] if labels.ndim > 3 and labels.shape[1] == 1 else labels


def label_maps(name: str, labels: Tensor, scores: Tensor) -> Tensor:
    """One int64 label for each pixel of ``scores``."""
    labels = without_channel(labels) if labels.ndim == scores.ndim else labels
    check_pixels(name, labels, scores)
    return labels.long()


def neighbours(rank: int) -> list[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """Per axis among a tensor's last ``rank``, the two indices that pair each element with the next."""
    whole = (slice(None),)
    return [
        ((..., slice(None, -1), *whole * later), (..., slice(1, None), *whole * later))
        for later in reversed(range(rank))
    ]


def at_least_float32(values: Tensor) -> Tensor:
    """Contiguous values in a type whose sums over an image do not overflow."""
    return values.to(torch.promote_types(values.dtype, torch.float32)).contiguous()


def without_autocast(values: Tensor) -> torch.autocast:
    """A context in which matrix products keep their precision."""
    return torch.autocast(values.device.type, enabled=False)
