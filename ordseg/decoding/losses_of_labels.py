"""What it costs to give a pixel another label than its most probable one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LogProbs = NDArray[np.float32]
"""``(K, ...)`` log-probabilities, or logits that differ from them by a constant at each pixel."""

MAX_LOSS = 128.0
"""Saturated heads give log 0; no label is taken to be more than this far below a pixel's best."""

LARGEST = 1e30
"""Stands in for infinity, so that differences are numbers."""


def losses_of(log_probs: NDArray[Any]) -> NDArray[np.float32]:
    """How much log-probability each label gives up against the best, for scores with the classes first."""
    finite = log_probs.clip(-LARGEST, LARGEST)
    return np.asarray((finite.max(axis=0) - finite).clip(max=MAX_LOSS))
