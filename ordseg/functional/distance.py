"""An exact, capped Euclidean distance transform that stays on the device."""

import math

import torch
from torch import Tensor


def capped_distance(seeds: Tensor, max_distance: float) -> Tensor:
    """Compute each pixel's distance to the nearest seed of its channel, at most ``max_distance``.

    Args:
        seeds: Boolean, ``(N, K, *spatial)``. A channel without seeds is ``max_distance`` everywhere.
        max_distance: The cap. The cost per pixel grows with it, and not with the image.

    Returns:
        Float32 distances of the same shape.

    Example:
        >>> capped_distance(torch.tensor([[[[True, False, False, False]]]]), 2)
        tensor([[[[0., 1., 2., 2.]]]])
    """
    cap = math.ceil(max_distance)
    dtype = torch.uint8 if cap**2 + (cap - 1) ** 2 <= 255 else torch.int32

    # Along the first axis distances simply add, so each pass can double the reach.
    distance = (~seeds).to(dtype) * cap
    for shift in (2**power for power in range((cap - 1).bit_length())):
        _lower(distance, distance + shift, -1, shift)

    squared = distance.mul_(distance)
    for axis in range(2, seeds.ndim - 1):
        raised = squared.clone()
        for shift in range(1, cap):
            _lower(squared, raised.add_(2 * shift - 1), axis, shift)  # the odd numbers sum to shift ** 2
    return squared.float().sqrt_().clamp_(max=max_distance)


def _lower(values: Tensor, offers: Tensor, axis: int, shift: int) -> None:
    """Lower each value to the offers ``shift`` steps before and after it."""
    length = values.shape[axis] - shift
    if length > 0:
        for here, there in ((0, shift), (shift, 0)):
            values.narrow(axis, here, length).clamp_(max=offers.narrow(axis, there, length))
