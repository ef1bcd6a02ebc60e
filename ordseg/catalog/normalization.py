"""How a user's own loader turns the values of image files into batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ordseg.errors import OrdsegError

PerChannel = tuple[float, ...]


@dataclass(frozen=True)
class Normalization:
    """Declares that batches are ``(file values * scale - mean) / std``, so that prediction can do the same.

    Args:
        scale: The factor on the files' values, such as ``1 / 255``.
        mean: What is then subtracted: one number, or one per channel. By default 0.
        std: What that is divided by, likewise. By default 1.

    Example:
        >>> Normalization(scale=1 / 4, mean=0.5, std=[0.25, 1]).in_file_values(channels=2)
        ((2.0, 2.0), (1.0, 4.0))
    """

    scale: float = 1.0
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None

    @property
    def is_whole(self) -> bool:
        """Whether the mean and the deviation are stated, and not just left out."""
        return self.mean is not None and self.std is not None

    def in_file_values(self, channels: int) -> tuple[PerChannel, PerChannel]:
        """Fold the scale into the mean and the deviation.

        Args:
            channels: How many the images have.

        Returns:
            The mean and the deviation of each channel, for values as the files hold them.
        """
        mean = _per_channel("mean", 0 if self.mean is None else self.mean, channels)
        std = _per_channel("std", 1 if self.std is None else self.std, channels)
        if not all(factor > 0 for factor in (self.scale, *std)):
            raise OrdsegError(f"the scale and the std of {self} must be positive")
        scale = float(self.scale)
        return tuple(each / scale for each in mean), tuple(each / scale for each in std)


def _per_channel(name: str, values: float | Sequence[float], channels: int) -> PerChannel:
    numbers = np.ravel(np.asarray(values, dtype=np.float64))
    if len(numbers) not in (1, channels) or not np.isfinite(numbers).all():
        raise OrdsegError(
            f"the normalization's {name}={values} needs one number, or one for each of {channels} channels"
        )
    return tuple(np.broadcast_to(numbers, channels).tolist())
