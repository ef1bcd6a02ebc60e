"""Decoded samples, kept in memory as far as a budget allows."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch

from ordseg.files.geometry import Size, resize_labels
from ordseg.files.images import Pixels
from ordseg.models.running import resize
from ordseg.scores import Labels


class Sample(NamedTuple):
    """An ``(H, W, C)`` image in its own type, and its labels."""

    image: Pixels
    labels: Labels

    def resized(self, size: Size | None) -> "Sample":
        """The image resized as prediction does it, and the labels by nearest neighbour."""
        if size is None or size == self.labels.shape:
            return self
        image = resize(torch.tensor(self.image).permute(2, 0, 1)[None], size)[0].permute(1, 2, 0)
        return Sample(np.ascontiguousarray(image.numpy()), resize_labels(self.labels, size))


class SampleStore:
    """Gives samples by position. Those that do not fit the budget are read again each time."""

    def __init__(self, read: Callable[[int], Sample], budget_bytes: float) -> None:
        self._read = read
        self._free = budget_bytes
        self._kept: dict[tuple[int, Size | None], Sample] = {}
        self._lock = Lock()

    def get(self, index: int, size: Size | None) -> Sample:
        """The sample at ``size``, or at its own."""
        return self._kept.get((index, size)) or self._read(index).resized(size)

    def keep(self, index: int, size: Size | None, sample: Sample) -> None:
        """Hold on to a sample if there is room."""
        with self._lock:
            if (index, size) not in self._kept and _bytes(sample) <= self._free:
                self._kept[index, size] = sample
                self._free -= _bytes(sample)

    def drop(self, index: int, size: Size | None) -> None:
        """Give a sample's room back."""
        if sample := self._kept.pop((index, size), None):
            self._free += _bytes(sample)

    def holds(self, indices: Sequence[int], size: Size | None) -> bool:
        """Whether none of these samples has to be read again."""
        return all((index, size) in self._kept for index in indices)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=Lock())


def _bytes(sample: Sample) -> int:
    return sample.image.nbytes + sample.labels.nbytes
