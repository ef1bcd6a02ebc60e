"""What a few of a candidate's files show about all of them."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TypeVar

import numpy as np

from ordseg.catalog.geometry import evenly_spaced
from ordseg.catalog.layouts.candidates import Candidate
from ordseg.catalog.layouts.patterns import File
from ordseg.catalog.soft_maps import is_named_soft
from ordseg.errors import OrdsegError
from ordseg.files.formats import OUTLINE_SUFFIX, read_raster
from ordseg.files.masks import Mask, foreground, read_mask
from ordseg.files.outlines import kind_of_outlines
from ordseg.files.ownership import is_prediction
from ordseg.files.truth import is_binary

Item = TypeVar("Item")

_LOOKED_AT = 6
_FLAT_SHARE = 0.5  # of the pixels, which equal their neighbours in a mask
_SAME_THING, _MUCH_ALIKE = 0.6, 0.3  # intersection over union
_NESTED, _SAME_VIEW = 0.98, 0.9
_MOST_COMPARED = 12


def could_be_masks(files: Sequence[File]) -> bool:
    """Whether some files are neither photographs, nor ordseg's predictions, nor JSON about something else."""
    return any(map(_looks_like_a_mask, _some(files)))


def _looks_like_a_mask(file: File) -> bool:
    """Whether a file is made of flat areas. One that cannot be read may be, and the scan will say what is wrong."""
    if file.suffix == OUTLINE_SUFFIX:
        return kind_of_outlines(file.path) == "LabelMe"
    try:
        pixels = read_raster(file.path).pixels
    except OrdsegError:
        return True
    rows = pixels[:: max(1, len(pixels) // 256)]
    is_flat = (rows[:, 1:] == rows[:, :-1]).all(axis=2).mean() > _FLAT_SHARE if rows.shape[1] > 1 else True
    return bool(is_flat or is_named_soft(file.stem)) and not is_prediction(file.path)


def is_one_class(candidate: Candidate) -> bool:
    """Whether its files are binary, or are named as soft maps."""
    if candidate.kind == OUTLINE_SUFFIX:
        return False
    return is_named_soft(candidate.stem) or all(map(is_binary, _masks_of([file for _, file in _some(candidate.files)])))


def is_field_of_view(candidate: Candidate) -> bool:
    """Whether its files show nearly the same large area in every image."""
    layers = [foreground(mask) for mask in _masks_of([file for _, file in _some(candidate.files)])]
    if len(layers) < 2 or len({layer.shape for layer in layers}) > 1:
        return False
    always, ever = np.all(layers, axis=0).mean(), np.any(layers, axis=0).mean()
    return bool(always > max(0.5, _SAME_VIEW * ever))


def outline_one_thing(candidates: Sequence[Candidate]) -> bool:
    """Whether two of them cover the same area, as two annotators do. Classes lie apart, or one well within another."""
    for one, other in combinations([each.by_image for each in candidates[:_MOST_COMPARED]], 2):
        both = either = smaller = 0
        for position in _some(sorted(one.keys() & other.keys())):
            layers = [foreground(mask) for mask in _masks_of([one[position], other[position]])]
            if len(layers) == 2 and layers[0].shape == layers[1].shape:
                both += int((layers[0] & layers[1]).sum())
                either += int((layers[0] | layers[1]).sum())
                smaller += min(int(layer.sum()) for layer in layers)
        if both > _SAME_THING * either or _MUCH_ALIKE * either < both < _NESTED * smaller:
            return True
    return False


def _some(items: Sequence[Item]) -> list[Item]:
    return [items[k] for k in evenly_spaced(len(items), _LOOKED_AT)]


def _masks_of(files: Sequence[File]) -> Iterator[Mask]:
    for file in files:
        try:
            yield read_mask(file.path)
        except OrdsegError:  # The scan will say what is wrong with it.
            continue
