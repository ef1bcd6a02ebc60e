"""Test-time augmentation."""

from collections.abc import Sequence
from itertools import combinations

from torch import Tensor

from ordseg.transforms.spatial import Forward


def average_over_flips(forward: Forward, images: Tensor, axes: Sequence[int]) -> Tensor:
    """Average the logits over every combination of flips.

    Args:
        forward: Gives the logits of a batch of images.
        images: ``(N, C, *spatial)``.
        axes: The axes to flip, counted from the last. With none, this is ``forward(images)``.

    Returns:
        ``(N, K, *spatial)`` logits.

    Example:
        >>> import torch
        >>> average_over_flips(lambda images: images.cumsum(-1), torch.ones(1, 1, 1, 3), axes=[-1])
        tensor([[[[2., 2., 2.]]]])
    """
    flips = [flip for count in range(1, len(axes) + 1) for flip in combinations(axes, count)]
    logits = forward(images)
    for flip in flips:
        logits = logits.float() + forward(images.float().flip(flip)).flip(flip)  # torch cannot flip uint16
    return logits / (len(flips) + 1) if flips else logits
