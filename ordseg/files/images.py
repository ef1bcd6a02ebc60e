"""From image files to a sample."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ordseg.errors import OrdsegError, naming
from ordseg.files.formats import read_raster
from ordseg.grid import Grid, check_same_shape
from ordseg.sample import Pixels, Sample


def read_sample(paths: Sequence[Path]) -> Sample:
    """The image in one file, or in several that each hold some of its channels. It has no labels yet.

    Alpha channels are dropped, and the values keep their full bit depth.
    """
    first, *others = parts = [_read_file(path) for path in paths]
    if not others:
        return first
    for path, part in zip(paths[1:], others, strict=True):
        check_same_shape(path, part.grid.shape, paths[0], first.grid.shape)
        if part.image.dtype != first.image.dtype:
            raise OrdsegError(
                f"{path}: it holds {part.image.dtype}, but {paths[0]} holds {first.image.dtype}; "
                "save all the channels of an image with one bit depth"
            )
    with naming(paths[0]):
        return Sample.of_image(np.concatenate([part.channels_last for part in parts], axis=-1), first.grid)


def read_image(path: Path) -> Pixels:
    """The values of an image file with the channels last, as plotting libraries take them."""
    return _read_file(path).channels_last


def _read_file(path: Path) -> Sample:
    raster = read_raster(path)
    pixels = raster.pixels if raster.palette is None else raster.palette[raster.pixels[..., 0]]
    with naming(path):
        return Sample.of_image(pixels, Grid(pixels.shape[:-1]))
