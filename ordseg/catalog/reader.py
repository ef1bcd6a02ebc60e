"""From a pair of files to a checked sample."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError, naming
from ordseg.files.codes import LabelCodes, MaskLabels
from ordseg.files.masks import mask_of_array
from ordseg.files.pairing import Pair
from ordseg.files.parallel import run_both
from ordseg.grid import check_same_shape
from ordseg.order import IGNORE
from ordseg.sample import Sample


class Reading(NamedTuple):
    """A sample as it has just been read.

    Attributes:
        sample: With its labels.
        unclear: How many pixels of its mask were of unclear class.
        no_data: Where its image has no data, if anywhere.
    """

    sample: Sample
    unclear: int
    no_data: NDArray[np.bool_] | None


@dataclass(frozen=True)
class SampleReader:
    """Puts a data set's ways to read an image and its labels together, and checks that they agree.

    Attributes:
        read_image: Gives a pair's image, as a sample without labels.
        read_labels: Gives a pair's labels, or an array of mask values.
        codes: The classes' mask values.
    """

    read_image: Callable[[Pair], Sample]
    read_labels: Callable[[Pair], MaskLabels | NDArray[Any]]
    codes: LabelCodes

    def read(self, pair: Pair) -> Sample:
        """The sample of a pair. One without masks is unlabelled. Where the image has no data, it is ignored."""
        return self.reading_of(pair).sample

    def reading_of(self, pair: Pair) -> Reading:
        """The sample of a pair, with what is odd about it."""
        if not pair.masks:
            sample = self._image_of(pair)
            return Reading(sample, 0, sample.no_data)
        sample, mask = run_both(lambda: self._image_of(pair), lambda: self.labels_of(pair))
        check_same_shape(_first_mask(pair), mask.labels.shape, pair.image, sample.grid.shape)
        no_data = sample.no_data
        labels = mask.labels if no_data is None else np.where(no_data, np.uint8(IGNORE), mask.labels)
        return Reading(Sample(sample.image, labels, sample.grid), mask.unclear, no_data)

    def labels_of(self, pair: Pair) -> MaskLabels:
        """The labels of a pair alone."""
        labels = self.read_labels(pair)
        if isinstance(labels, MaskLabels):
            return labels
        return self.codes.to_labels(mask_of_array(_first_mask(pair), labels))

    def _image_of(self, pair: Pair) -> Sample:
        with naming(pair.image, unless_named=pair.image_files):  # A reader of the user's own may not say which file.
            sample = self.read_image(pair)
            if len(sample.image) < len(pair.image_files):
                raise OrdsegError("read_image gave fewer channels than the pair has files; read all its image_files")
        return sample


def _first_mask(pair: Pair) -> Path:
    return next(iter(pair.masks.values()))
