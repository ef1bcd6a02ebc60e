"""Running a network on images of any size: padding, resizing, tiles and flips."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations, product

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

Forward = Callable[[Tensor], Tensor]

_TILE_OVERLAP = 0.25
_PIXELS_PER_PASS = 2**19


def run_padded(network: nn.Module, images: Tensor) -> Tensor:
    """The network's logits at the images' size, whatever sizes it accepts or returns.

    Sides are padded to a multiple of the network's ``output_stride`` (32 if it has none), and to at least its
    ``min_side``.
    """
    stride, least = getattr(network, "output_stride", 32), getattr(network, "min_side", 0)
    height, width = images.shape[-2:]
    rows, columns = (max((side + stride - 1) // stride * stride, least) for side in (height, width))
    if torch.compiler.is_exporting() or (rows, columns) != (height, width):
        images = pad(images, (0, columns - width, 0, rows - height), mode="replicate")
    output = network(images.contiguous(memory_format=getattr(network, "memory_format", torch.contiguous_format)))
    logits: Tensor = output[0] if isinstance(output, tuple) else output["out"] if isinstance(output, dict) else output
    if logits.shape[-2:] != images.shape[-2:]:
        logits = interpolate(logits, (rows, columns), mode="bilinear")
    return logits.narrow(2, 0, height).narrow(3, 0, width)


def resize(values: Tensor, size: Sequence[int] | None) -> Tensor:
    """Smoothly resized ``(N, C, H, W)`` values of the same type. No ``size`` leaves them as they are."""
    if size is None or tuple(size) == values.shape[-2:]:
        return values
    shrinks = size[0] < values.shape[-2] or size[1] < values.shape[-1]
    if values.is_floating_point() or (values.dtype == torch.uint8 and values.is_cpu):
        return interpolate(values, tuple(size), mode="bilinear", antialias=shrinks)
    return resize(values.float(), size).round_().to(values.dtype)


def run_tiled(forward: Forward, images: Tensor, tile: Sequence[int] | None) -> Tensor:
    """Float32 logits of overlapping tiles, blended so that each counts least at its own border."""
    sides = images.shape[-2:]
    height, width = (min(pair) for pair in zip(tile or sides, sides, strict=True))
    if (height, width) == sides:
        return forward(images).float()
    tops, lefts = _windows(sides[0], height, images.device), _windows(sides[1], width, images.device)
    corners = list(product(range(len(images)), tops, lefts))
    per_pass = max(1, _PIXELS_PER_PASS // (height * width))
    total = None
    for start in range(0, len(corners), per_pass):
        batch = corners[start : start + per_pass]
        logits = forward(torch.stack([images[n, :, y : y + height, x : x + width] for n, y, x in batch]))
        if total is None:
            total = torch.zeros(len(images), logits.shape[1], *sides, device=images.device)
        for (n, y, x), values in zip(batch, logits.float(), strict=True):
            total[n, :, y : y + height, x : x + width].addcmul_(values, tops[y][:, None] * lefts[x])
    assert total is not None
    return total


def run_flipped(forward: Forward, images: Tensor, axes: Sequence[int]) -> Tensor:
    """The mean of the logits over every combination of flips along ``axes``."""
    flips = [dims for count in range(1, len(axes) + 1) for dims in combinations(axes, count)]
    logits = forward(images)
    for dims in flips:
        logits = logits.float() + forward(images.float().flip(dims)).flip(dims)
    return logits / (len(flips) + 1) if flips else logits


def _windows(length: int, tile: int, device: torch.device) -> dict[int, Tensor]:
    """Each tile's start along one axis, and its weights. At each position the weights sum to 1."""
    count = math.ceil((length - tile) / (tile * (1 - _TILE_OVERLAP))) + 1
    starts = sorted(set(torch.linspace(0, length - tile, count).round().int().tolist()))
    bump = torch.hann_window(tile + 2, periodic=False, device=device)[1:-1].clamp(min=1e-6)
    total = torch.zeros(length, device=device)
    for start in starts:
        total[start : start + tile] += bump
    return {start: bump / total[start : start + tile] for start in starts}
