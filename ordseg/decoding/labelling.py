"""One image's labels and scores, addressed by flat pixel index."""

import math

import numpy as np
from numpy.typing import NDArray

from ordseg.order import ClassOrder
from ordseg.sample import Labels

Positions = NDArray[np.intp]

MAX_LOSS = 128.0
"""Saturated heads give log 0; no label is taken to be more than this far below a pixel's best."""


class Labelling:
    """The decoders work on the few pixels near a forbidden contact, and change ``labels`` in place."""

    def __init__(self, labels: Labels, log_probs: NDArray[np.float32], order: ClassOrder) -> None:
        self.shape = labels.shape
        self.labels = labels.reshape(-1)
        self.order = order
        self.forbidden = order.cost > 0
        self._log_probs = log_probs.reshape(len(order), -1)

    def losses(self, pixels: Positions) -> NDArray[np.float32]:
        """``(pixels, K)``: how much log-probability each label gives up against the pixel's best."""
        scores = np.nan_to_num(self._log_probs[:, pixels].T, neginf=-1e30, posinf=1e30)
        return np.asarray((scores.max(axis=1, keepdims=True) - scores).clip(max=MAX_LOSS))

    def neighbours(self, pixels: Positions) -> Positions:
        """``(2 * rank, pixels)``. Where the image ends, a pixel is its own neighbour."""
        found = []
        for axis, length in enumerate(self.shape):
            stride = math.prod(self.shape[axis + 1 :])
            position = pixels // stride % length
            found += [pixels - stride * (position > 0), pixels + stride * (position < length - 1)]
        return np.stack(found)

    def clashes(self, pixels: Positions) -> tuple[Positions, Positions]:
        """Each forbidden contact of ``pixels``: the pixel, and the neighbour that it must not touch."""
        around = self.neighbours(pixels)
        side, index = np.nonzero(self.forbidden[self.labels[pixels], self.labels[around]])
        return pixels[index], around[side, index]


def union(*groups: Positions) -> Positions:
    """The positions of all the groups, sorted, once each."""
    positions = np.sort(np.concatenate([group.ravel() for group in groups]))
    return positions[np.diff(positions, prepend=-1) > 0]
