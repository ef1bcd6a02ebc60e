"""Reading the class probabilities that any tool has saved."""

from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError, naming
from ordseg.sample import check_finite

SUFFIXES = (".npy", ".npz")

_NNUNET_KEYS = ("probabilities", "softmax")  # of its second and its first version
_TOLERANCE = 0.02  # float16, and resampling after the softmax, leave the sums a little off
_one_at_a_time = Lock()  # NumPy parses headers with the ast module, which is not safe in threads before Python 3.11.8.


def read_probabilities(path: Path, num_classes: int) -> NDArray[np.float32]:
    """``(K, H, W)`` or ``(K, D, H, W)`` probabilities. nnU-Net's pictures, which have a depth of 1, lose that axis."""
    with naming(path):
        values = _load(path)
        if values.ndim not in (3, 4) or len(values) != num_classes or not values.size:
            raise OrdsegError(
                f"its shape is {values.shape}, where the config's classes need ({num_classes}, H, W) or "
                f"({num_classes}, D, H, W); save one file per image, with the classes first"
            )
        probabilities = np.ascontiguousarray(values[:, 0] if values.shape[1:-2] == (1,) else values, np.float32)
        check_finite(probabilities)
        sums = probabilities.sum(axis=0)
        if probabilities.min() < -_TOLERANCE or max(1 - sums.min(), sums.max() - 1) > _TOLERANCE:
            raise OrdsegError(
                f"these are no probabilities: they run from {probabilities.min():.3g} to {probabilities.max():.3g}, "
                f"and a pixel's sum from {sums.min():.3g} to {sums.max():.3g}; save the softmax over the classes"
            )
    return probabilities


def _load(path: Path) -> NDArray[Any]:
    try:
        with _one_at_a_time, path.open("rb") as file:
            stored = np.load(file)
            arrays = {"": stored} if isinstance(stored, np.ndarray) else stored
            names = [name for name in _NNUNET_KEYS if name in arrays] or list(arrays)
            values = arrays[names[0]] if len(names) == 1 else None
    except Exception as error:  # zip, zlib and NumPy each raise their own types
        raise OrdsegError(f"it is no NumPy array of numbers, or is damaged ({error})") from error
    if values is None:
        raise OrdsegError(f"it holds {len(names)} arrays ({', '.join(names)}); name the right one `probabilities`")
    if values.dtype.kind not in "fiub":
        raise OrdsegError(f"it holds {values.dtype}, and no real numbers")
    return np.asarray(values)
