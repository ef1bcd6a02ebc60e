"""Running a network on images of any size."""

import torch
from torch import Tensor, nn

from ordseg.transforms import pad_to, resize


def run_padded(network: nn.Module, images: Tensor) -> Tensor:
    """The network's logits at the size of ``(N, C, *spatial)`` images, whatever sizes it accepts or returns.

    Each side is padded to a multiple of the network's ``output_stride`` (32 if it has none), and to at least its
    ``min_side``.
    """
    stride, least = getattr(network, "output_stride", 32), getattr(network, "min_side", 0)
    sides = images.shape[2:]
    padded = pad_to(images, [max((side + stride - 1) // stride * stride, least) for side in sides])
    output = network(padded.contiguous(memory_format=getattr(network, "memory_format", torch.contiguous_format)))

    logits: Tensor = output[0] if isinstance(output, tuple) else output["out"] if isinstance(output, dict) else output
    if logits.shape[2:] != padded.shape[2:]:
        logits = resize(logits, padded.shape[2:])
    for axis, side in enumerate(sides, start=2):
        logits = logits.narrow(axis, 0, side)
    return logits
