"""Closing the gaps of ignored pixels that some data sets draw along every border."""

import numpy as np

from ordseg.order import IGNORE
from ordseg.sample import Labels


def without_thin_gaps(labels: Labels, reach: int = 2) -> Labels:
    """A mask whose labels have grown ``reach`` pixels into its ignored ones, so that a void outline hides no border."""
    if labels.max(initial=0) != IGNORE:
        return labels
    grown = labels.copy()
    for axis in range(labels.ndim):
        lines = grown.swapaxes(0, axis)
        for gaps, beside in [(lines[1:], lines[:-1]), (lines[:-1], lines[1:])] * reach:
            np.copyto(gaps, beside, where=gaps == IGNORE)
    return grown
