"""From a pair of files to a checked sample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.files.codes import MaskLabels
from ordseg.files.pairing import Pair
from ordseg.files.parallel import run_both
from ordseg.grid import check_same_shape
from ordseg.order import IGNORE
from ordseg.sample import Sample


@dataclass(frozen=True)
class SampleReader:
    """Puts a data set's ways to read an image and its labels together, and checks that they agree.

    Attributes:
        read_image: Gives a pair's image, as a sample without labels.
        read_labels: Gives a pair's labels.
        num_classes: How many classes there are.
    """

    read_image: Callable[[Pair], Sample]
    read_labels: Callable[[Pair], MaskLabels | NDArray[Any]]
    num_classes: int

    def read(self, pair: Pair) -> Sample:
        """The sample of a pair. One without masks is unlabelled."""
        return self.read_and_count_unclear(pair)[0]

    def read_and_count_unclear(self, pair: Pair) -> tuple[Sample, int]:
        """The sample of a pair, and how many pixels of its mask were of unclear class."""
        if not pair.masks:
            return self.read_image(pair), 0
        sample, mask = run_both(lambda: self.read_image(pair), lambda: self.labels_of(pair))
        check_same_shape(_first_mask(pair), mask.labels.shape, pair.image, sample.grid.shape)
        return Sample(sample.image, mask.labels, sample.grid), mask.unclear

    def labels_of(self, pair: Pair) -> MaskLabels:
        """The labels of a pair alone."""
        labels = self.read_labels(pair)
        if isinstance(labels, MaskLabels):
            return labels
        wrong = ~np.isin(labels, [*range(self.num_classes), IGNORE])
        if wrong.any():
            raise OrdsegError(
                f"{_first_mask(pair)}: read_labels gave the label {labels[wrong][0]}; "
                f"give 0 to {self.num_classes - 1} for the classes, and {IGNORE} for ignored pixels"
            )
        return MaskLabels(labels.astype(np.uint8, order="C"))


def _first_mask(pair: Pair) -> object:
    return next(iter(pair.masks.values()))
