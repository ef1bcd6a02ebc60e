"""From the picks of a batch to its tensors, which stay integers until they reach the device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from ordseg.catalog.records import Record
from ordseg.data.sampling import Pick
from ordseg.data.source import SampleSource
from ordseg.files.pixel_format import PixelFormat
from ordseg.grid import Shape
from ordseg.order import IGNORE
from ordseg.sample import Sample
from ordseg.transforms import convert_pixels, stack_images

Batch = dict[str, Any]
"""``image`` is ``(N, C, *spatial)`` and ``mask`` is ``(N, *spatial)``.

An ordseg DataModule adds the images' ``pixel_format`` and ``unit``, and each image's ``name`` and ``spacing``, fillers
aside.
"""


def as_batch(batch: Any) -> Batch:
    """A batch by its keys, also where a loader of the user's own gives ``(image, mask)``, or the images alone."""
    if isinstance(batch, dict):
        return batch
    return dict(zip(("image", "mask"), [batch] if torch.is_tensor(batch) else batch, strict=False))


class BatchDataset(Dataset[Batch]):
    """A data set whose keys are whole batches.

    Args:
        source: Gives the samples.
        records: The images, at the positions that picks refer to.
        pixels: The format to serve them in.
        size: Resize them to this.
        crop: Then cut a window of this shape out of each.
    """

    def __init__(
        self,
        source: SampleSource,
        records: Sequence[Record],
        pixels: PixelFormat,
        size: Shape | None = None,
        crop: Shape | None = None,
    ) -> None:
        self.source, self.records, self.pixels, self.crop = source, records, pixels, crop
        resized = {grid: grid.resized(size or grid.shape) for grid in {record.grid for record in records}}
        self.grids = [resized[record.grid] for record in records]

    @property
    def is_cached(self) -> bool:
        """Whether no file has to be read again."""
        pairs = zip(self.records, self.grids, strict=True)
        return all(self.source.cache.holds(record.content, grid.shape) for record, grid in pairs)

    def __getitem__(self, picks: Sequence[Pick]) -> Batch:
        samples = [self._sample(pick) for pick in picks]
        masks = np.array([sample.labels for sample in samples])
        names, spacings = [], []
        for pick, sample, mask in zip(picks, samples, masks, strict=True):
            if pick.filler:
                mask.fill(IGNORE)
            else:
                names.append(self.records[pick.position].pair.name)
                spacings.append(sample.grid.spacing)
        return {
            "image": stack_images(samples),
            "mask": torch.from_numpy(masks),
            "pixel_format": self.pixels,
            "name": names,
            "spacing": spacings,
            "unit": samples[0].grid.unit,
        }

    def _sample(self, pick: Pick) -> Sample:
        record = self.records[pick.position]
        sample = self.source.get(record, self.grids[pick.position])
        if self.crop:
            room = [max(side - wanted, 0) for side, wanted in zip(sample.grid.shape, self.crop, strict=True)]
            start = [int(share * (free + 1)) for share, free in zip(pick.corner, room, strict=True)]
            sample = sample.cropped(start, self.crop)
        if not self.pixels.includes(record.pixels):
            image = convert_pixels(stack_images([sample]), record.pixels, self.pixels)[0].numpy()
            sample = Sample(image, sample.labels, sample.grid)
        return sample
