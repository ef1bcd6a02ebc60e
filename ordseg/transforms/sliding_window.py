"""Running a network over an image that is larger than the windows it was trained on."""

import math
from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from ordseg.grid import window
from ordseg.transforms.large_scores import zero_scores
from ordseg.transforms.spatial import Forward, check_rank

_OVERLAP = 0.25
_PIXELS_PER_PASS = 2**19


def sliding_window(forward: Forward, images: Tensor, window_shape: Sequence[int] | None) -> Tensor:
    """Blend the logits of overlapping windows, so that each counts least at its own border.

    Args:
        forward: Gives the logits of a batch of windows.
        images: ``(N, C, *spatial)``.
        window_shape: A window's side along each spatial axis. A shorter axis is taken whole, and with None all are.

    Returns:
        ``(N, K, *spatial)`` float32 logits. Large ones are on the CPU.

    Example:
        >>> volume = torch.rand(1, 1, 9, 20, 30)
        >>> torch.allclose(sliding_window(torch.neg, volume, (4, 8, 8)), -volume)
        True
    """
    if window_shape is None:
        return forward(images).float()
    check_rank(images, window_shape)
    sides = images.shape[2:]
    shape = tuple(map(min, window_shape, sides))
    if shape == sides:
        return forward(images).float()

    places = list(product(range(len(images)), product(*map(_starts, sides, shape))))
    per_pass = max(1, _PIXELS_PER_PASS // math.prod(shape))
    total = None
    for first in range(0, len(places), per_pass):
        batch = places[first : first + per_pass]
        logits = forward(torch.stack([images[n][window(start, shape)] for n, start in batch])).float()
        if total is None:
            total = zero_scores((len(images), logits.shape[1], *sides), logits.device)
            weights = [_weights_by_start(sides, shape, axis, total.device) for axis in range(len(shape))]
        for (n, start), values in zip(batch, logits.to(total.device), strict=True):
            weight, *others = (along[index] for along, index in zip(weights, start, strict=True))
            for other in others:
                weight = weight * other
            total[n][window(start, shape)].addcmul_(values, weight)
    assert total is not None
    return total


def _starts(length: int, side: int) -> list[int]:
    count = math.ceil((length - side) / (side * (1 - _OVERLAP))) + 1
    return sorted(set(torch.linspace(0, length - side, count).round().int().tolist()))


def _weights_by_start(sides: Sequence[int], shape: Sequence[int], axis: int, device: torch.device) -> dict[int, Tensor]:
    """Each window's start along one axis, and its Hann weights. At each position the weights sum to 1."""
    length, side = sides[axis], shape[axis]
    starts = _starts(length, side)
    bump = torch.hann_window(side + 2, periodic=False, device=device)[1:-1].clamp(min=1e-6)
    total = torch.zeros(length, device=device)
    for start in starts:
        total[start : start + side] += bump
    along_axis = (side, *(1,) * (len(shape) - axis - 1))
    return {start: (bump / total[start : start + side]).view(along_axis) for start in starts}
