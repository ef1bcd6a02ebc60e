"""From a batch's plan to its tensors, which stay integers until they reach the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from ordseg.data.sampling import Pick
from ordseg.data.store import Sample, SampleStore
from ordseg.files.geometry import Size
from ordseg.files.images import PixelFormat
from ordseg.order import IGNORE

Batch = dict[str, Any]
"""``image`` is ``(N, C, H, W)`` and ``mask`` is ``(N, H, W)``. ``name`` lists the files, fillers aside."""


@dataclass
class BatchDataset(Dataset[Batch]):
    """A data set whose keys are whole batches."""

    store: SampleStore
    names: Sequence[str]
    pixels: PixelFormat
    size: Size | None = None
    crop: Size | None = None

    def __getitem__(self, picks: Sequence[Pick]) -> Batch:
        samples = [self._sample(pick) for pick in picks]
        return {
            "image": torch.from_numpy(np.stack([sample.image for sample in samples])).permute(0, 3, 1, 2),
            "mask": torch.from_numpy(np.stack([sample.labels for sample in samples])),
            "name": [self.names[pick.index] for pick in picks if not pick.filler],
        }

    def _sample(self, pick: Pick) -> Sample:
        image, labels = self.store.get(pick.index, self.size)
        image = self.pixels.convert(image)
        if self.crop:
            window, missing = [], []
            for side, wanted, share in zip(labels.shape, self.crop, pick.corner, strict=True):
                start = int(share * (max(side - wanted, 0) + 1))
                window.append(slice(start, start + wanted))
                missing.append((0, max(wanted - side, 0)))
            image, labels = image[*window], labels[*window]
            if labels.shape != self.crop:
                image = np.pad(image, [*missing, (0, 0)], mode="edge")
                labels = np.pad(labels, missing, constant_values=IGNORE)
        return Sample(image, np.full_like(labels, IGNORE) if pick.filler else labels)
