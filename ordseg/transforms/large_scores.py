"""The scores of an image that is too large for a device. They lie on the CPU, and are worked on in bands of rows."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ordseg.scratch import scratch_zeros

MOST_VALUES_AT_ONCE = 2**26
"""Classes times pixels. A batch with more is large."""

_BAND_VALUES = 2**22


def is_large(shape: Sequence[int]) -> bool:
    """Whether ``(N, K, *spatial)`` scores are to be worked on in bands."""
    return not torch.compiler.is_exporting() and math.prod(shape) > MOST_VALUES_AT_ONCE


def bands(shape: Sequence[int]) -> list[slice]:
    """Slices of the first spatial axis that together cover ``(N, K, *spatial)`` scores. Small ones have just one."""
    rows = max(1, _BAND_VALUES * shape[2] // math.prod(shape)) if is_large(shape) else max(shape[2], 1)
    return [slice(start, min(start + rows, shape[2])) for start in range(0, max(shape[2], 1), rows)]


def zero_scores(shape: Sequence[int], device: torch.device) -> Tensor:
    """Float32 zeros: on ``device`` if they are small, and else on the CPU, if need be in a temporary file."""
    return torch.from_numpy(scratch_zeros(shape, np.float32)) if is_large(shape) else torch.zeros(shape, device=device)
