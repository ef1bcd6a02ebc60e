"""From samples to tensors."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from ordseg.sample import Sample


def stack_images(samples: Iterable[Sample]) -> Tensor:
    """The images of samples of one shape and type as ``(N, C, *spatial)``, with the channels last in memory."""
    return torch.from_numpy(np.array([sample.channels_last for sample in samples])).movedim(-1, 1)
