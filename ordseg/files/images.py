"""From image files to a sample."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ordseg.errors import OrdsegError, naming
from ordseg.files.formats import read_raster
from ordseg.files.pillow_formats import raster_of
from ordseg.files.raster import Raster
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


def sample_of_picture(picture: Image.Image) -> Sample:
    """The sample of a Pillow image, as its file would give it."""
    return _sample_of(raster_of(ImageOps.exif_transpose(picture)))


def _read_file(path: Path) -> Sample:
    raster = read_raster(path)
    with naming(path):
        return _sample_of(raster)


def _sample_of(raster: Raster) -> Sample:
    pixels = raster.pixels if raster.palette is None else raster.palette[raster.pixels[..., 0]]
    return Sample.of_image(pixels, Grid(pixels.shape[:-1]))
