"""Working arrays with a value for each pixel, which for a very large image would not fit in memory."""

import math
import shutil
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ordseg.errors import OrdsegError

MOST_BYTES_IN_MEMORY = 2**30


def scratch_zeros(shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    """``np.zeros``, but in a temporary file if the array is very large."""
    needed, folder = np.dtype(dtype).itemsize * math.prod(shape), tempfile.gettempdir()
    if needed <= MOST_BYTES_IN_MEMORY:
        return np.zeros(shape, dtype)
    if needed > shutil.disk_usage(folder).free:
        raise OrdsegError(
            f"an image this large needs {needed / 1e9:.0f} GB more in {folder}; "
            "set TMPDIR to a larger disk, or cut the image into tiles"
        )
    with tempfile.TemporaryFile() as file:  # The mapping keeps it alive, and it has no name to be left behind.
        return np.asarray(np.memmap(file, dtype, "w+", shape=tuple(shape)))
