"""What one pass over the files learns about each sample, and what that adds up to."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ordseg.data.store import Sample
from ordseg.files.geometry import Size
from ordseg.files.images import PixelFormat
from ordseg.files.reading import digest_of
from ordseg.scores import Counts, count_interior_contacts, count_labels

_MOMENT_PIXELS = 2**14  # per image; plenty for a mean and a deviation


class Facts(NamedTuple):
    """A few numbers per sample, so that 10,000 of them take little room."""

    shape: Size
    pixels: PixelFormat
    digest: str
    moments: NDArray[np.float64]
    """``(2, C)``: the mean of each channel's values, and of their squares."""
    class_pixels: Counts
    contacts: Counts
    """``[axis, a, b]``, away from the image's edge."""
    strays: int

    @classmethod
    def of(cls, sample: Sample, num_classes: int, strays: int) -> Self:
        """The facts of a sample at its own size."""
        image, labels = sample
        step = math.isqrt(labels.size // _MOMENT_PIXELS) | 1  # odd, so as not to fall in step with a pattern
        values = np.ascontiguousarray(image[::step, ::step].reshape(-1, image.shape[2]).T, dtype=np.float64)
        return cls(
            (labels.shape[0], labels.shape[1]),
            PixelFormat.of(image),
            digest_of(image),
            np.stack([values.mean(axis=1), np.square(values).mean(axis=1)]),
            count_labels(labels, num_classes),
            count_interior_contacts(labels, num_classes),
            strays,
        )


def mean_and_std(facts: Sequence[Facts], pixels: PixelFormat) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Of each channel once converted to ``pixels``, with every image weighing the same."""
    total = np.zeros((2, pixels.channels))
    for each in facts:
        total += each.moments * pixels.gain_from(each.pixels) ** np.array([[1], [2]])
    mean, squares = total / len(facts)
    std = np.sqrt((squares - mean**2).clip(min=0))
    return tuple(mean.tolist()), tuple(np.where(std > 1e-6 * np.abs(mean), std, 1).tolist())
