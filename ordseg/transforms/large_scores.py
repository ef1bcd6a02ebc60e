"""The scores of an image that is too large for a device. They lie on the CPU, and are worked on in bands of rows."""

import math
import shutil
import tempfile
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ordseg.errors import OrdsegError

MOST_VALUES_AT_ONCE = 2**26
"""Classes times pixels. A batch with more is large."""

_BAND_VALUES = 2**22
_MOST_VALUES_IN_MEMORY = 2**28


def is_large(shape: Sequence[int]) -> bool:
    """Whether ``(N, K, *spatial)`` scores are to be worked on in bands."""
    return not torch.compiler.is_exporting() and math.prod(shape) > MOST_VALUES_AT_ONCE


def bands(shape: Sequence[int]) -> list[slice]:
    """Slices of the first spatial axis that together cover ``(N, K, *spatial)`` scores. Small ones have just one."""
    rows = max(1, _BAND_VALUES * shape[2] // math.prod(shape)) if is_large(shape) else max(shape[2], 1)
    return [slice(start, min(start + rows, shape[2])) for start in range(0, max(shape[2], 1), rows)]


def zero_scores(shape: Sequence[int], device: torch.device) -> Tensor:
    """Float32 zeros: on ``device`` if they are small, and if they are very large, in a temporary file."""
    if not is_large(shape) or math.prod(shape) <= _MOST_VALUES_IN_MEMORY:
        return torch.zeros(tuple(shape), device="cpu" if is_large(shape) else device)
    needed, folder = 4 * math.prod(shape), tempfile.gettempdir()
    if needed > shutil.disk_usage(folder).free:
        raise OrdsegError(
            f"the scores of an image this large need {needed / 1e9:.0f} GB in {folder}; "
            "set TMPDIR to a larger disk, or cut the image into tiles"
        )
    with tempfile.TemporaryFile() as file:  # The mapping keeps it alive, and it has no name to be left behind.
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=tuple(shape)))
