"""What the scan keeps of each sample: a few numbers, so that 10,000 records take little room."""

import hashlib
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ordseg.catalog.reader import Reading
from ordseg.catalog.twins import Thumbnail, thumbnail_of
from ordseg.files.ownership import is_prediction
from ordseg.files.pairing import Pair
from ordseg.files.pixel_format import PixelFormat
from ordseg.grid import Grid
from ordseg.rules.real_contacts import count_interior_contacts
from ordseg.sample import Labels, Sample
from ordseg.scores import Counts, count_contacts, count_labels
from ordseg.scores.counting import count_label_pairs

STRIPE_SHARE = 0.2
"""Real borders cross an image's edge. One that runs along more than this share of it is a stripe."""

_AXIS_NAMES = ("slice", "row", "column")
_MOMENT_PIXELS = 2**12  # per image; plenty for a mean and a deviation


class MaskCounts(NamedTuple):
    """One mask's labels, counted.

    Attributes:
        class_pixels: The pixels of each class.
        edge_pixels: Those on the image's edge.
        contacts: ``[axis, a, b]``, how often class b follows class a.
        interior_contacts: The same, away from the image's edge.
        stripes: For each side that has a stripe, such as ``first row``, the ``[a, b]`` share of that side where
            class a lies on the edge with class b beside it.
        unclear: The pixels whose class was unclear.
    """

    class_pixels: Counts
    edge_pixels: Counts
    contacts: Counts
    interior_contacts: Counts
    stripes: dict[str, NDArray[np.float64]]
    unclear: int

    @classmethod
    def of(cls, labels: Labels, num_classes: int, unclear: int) -> Self:
        """Count a mask."""
        edges, stripes = [], {}
        for axis, name in enumerate(_AXIS_NAMES[-labels.ndim :]):
            lines = labels.swapaxes(0, axis)
            for end, outermost in (("first", lines[:2]), ("last", lines[:-3:-1])):
                edge, beside = outermost[0].ravel(), outermost[-1].ravel()
                edges.append(edge)
                if np.count_nonzero(edge != beside) > STRIPE_SHARE * edge.size:
                    stripes[f"{end} {name}"] = count_label_pairs(edge, beside, num_classes) / edge.size
        return cls(
            count_labels(labels, num_classes),
            np.bincount(np.concatenate(edges), minlength=num_classes)[:num_classes],
            count_contacts(labels, num_classes),
            count_interior_contacts(labels, num_classes),
            stripes,
            unclear,
        )

    def relabelled(self, old_labels: Sequence[int]) -> "MaskCounts":
        """The same counts, with the class ``old_labels[k]`` as class k."""
        pairs: Any = (..., *np.ix_(old_labels, old_labels))
        return MaskCounts(
            self.class_pixels[old_labels],
            self.edge_pixels[old_labels],
            self.contacts[pairs],
            self.interior_contacts[pairs],
            {side: shares[pairs] for side, shares in self.stripes.items()},
            self.unclear,
        )


class Record(NamedTuple):
    """One image of a data set.

    Attributes:
        pair: Its files.
        grid: Where its pixels lie.
        pixels: Its own format.
        digest: Equal for images with equal pixels, however they were compressed.
        labels_digest: Likewise for the labels.
        thumbnail: Nearly equal for copies of an image.
        is_prediction: Whether ordseg has written the mask.
        moments: ``(2, C)``, the mean of each channel's values, and of their squares.
        counts: Of its mask.
        no_data: How many of its pixels have no data.
    """

    pair: Pair
    grid: Grid
    pixels: PixelFormat
    digest: str
    labels_digest: int
    thumbnail: Thumbnail
    is_prediction: bool
    moments: NDArray[np.float64]
    counts: MaskCounts
    no_data: int

    @property
    def content(self) -> str:
        """Equal for samples with equal pixels and labels."""
        return f"{self.digest}-{self.labels_digest}"

    @classmethod
    def of(cls, pair: Pair, reading: Reading, num_classes: int) -> Self:
        """The record of a sample at its own size."""
        sample, unclear, no_data = reading
        return cls(
            pair,
            sample.grid,
            PixelFormat.of(sample.image),
            _digest(sample),
            zlib.crc32(np.ascontiguousarray(sample.labels).data),
            thumbnail_of(sample),
            any(map(is_prediction, (path for _, path in pair.mask_files))),
            _moments(sample, no_data),
            MaskCounts.of(sample.labels, num_classes, unclear),
            0 if no_data is None else int(no_data.sum()),
        )


def _digest(sample: Sample) -> str:
    # Checkpoints remember their splits by this, so it is part of their format.
    image = np.ascontiguousarray(sample.channels_last)
    digest = hashlib.sha1(str(image.shape).encode(), usedforsecurity=False)
    digest.update(image.data)
    return digest.hexdigest()[:16]


def _moments(sample: Sample, no_data: NDArray[np.bool_] | None) -> NDArray[np.float64]:
    grid = sample.grid
    step = int((grid.pixels // _MOMENT_PIXELS) ** (1 / grid.rank)) | 1  # odd, so as not to fall in step with a pattern
    thinned = sample.image[:, *(slice(None, None, step),) * grid.rank]
    if no_data is not None and not no_data.all():
        thinned = sample.image[:, ~no_data][:, :: 1 + np.count_nonzero(~no_data) // _MOMENT_PIXELS | 1]
    values = thinned.astype(np.float64, order="C").reshape(len(thinned), -1)
    sums = np.stack([values.sum(axis=1), np.einsum("cp,cp->c", values, values)])
    return np.asarray(sums / values.shape[1])
