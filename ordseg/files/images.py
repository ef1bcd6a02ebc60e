"""From image files to a sample."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ordseg.errors import OrdsegError, naming
from ordseg.files.formats import read_raster
from ordseg.files.pillow_formats import raster_of
from ordseg.files.raster import Palette, Raster
from ordseg.grid import Grid, check_same_shape
from ordseg.sample import Pixels, Sample

_FEWEST_SHADES = 128
_GREATEST_BEND = 2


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
    gaps = [part.no_data for part in parts if part.no_data is not None]
    with naming(paths[0]):
        channels = np.concatenate([_without_equal_channels(part.channels_last) for part in parts], axis=-1)
        return Sample.of_image(channels, first.grid, np.any(gaps, axis=0) if gaps else None)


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
    if raster.is_on_a_map and raster.alpha is not None and _is_clear_or_opaque(raster.alpha):
        raster = replace(raster, alpha=None, has_data=raster.alpha > 0)
    pixels = raster.pixels
    if raster.palette is not None and not _is_display_table(raster.palette):
        pixels = raster.palette[pixels[..., 0]]
    elif raster.inverted_from is not None:
        pixels = _positive(pixels, raster.inverted_from)
    elif raster.alpha is not None and raster.alpha_may_be_data and not _is_mostly_opaque(raster.alpha):
        pixels = raster.with_alpha_as_channel()
    return Sample.of_image(pixels, Grid(pixels.shape[:-1]), _no_data_in(raster))


def _is_display_table(palette: Palette) -> bool:
    """Whether a palette only tints one measured channel. Such a table runs smoothly, unlike a picture's colours."""
    if len(palette) > 256:
        return True
    bends = np.abs(np.diff(palette.astype(int), 2, axis=0)).max(axis=1, initial=0)
    is_grey = (palette == palette[:, :1]).all()
    if is_grey:  # An optimiser also sorts the greys that a picture uses, so only the whole ramp is a table.
        return len(np.unique(palette)) == 256 and not bends.any()
    return len(np.unique(palette, axis=0)) >= _FEWEST_SHADES and np.percentile(bends, 90) <= _GREATEST_BEND


def _positive(pixels: NDArray[Any], black: int) -> NDArray[Any]:
    if pixels.dtype.kind not in "bu":
        raise OrdsegError(f"it says that its lowest value is white, but {pixels.dtype} has no black; save it again")
    return ~pixels if pixels.dtype == bool else black - pixels


def _is_clear_or_opaque(alpha: NDArray[Any]) -> bool:
    return bool(((alpha == 0) | (alpha == np.iinfo(alpha.dtype).max)).all())


def _is_mostly_opaque(alpha: NDArray[Any]) -> bool:
    return bool((alpha == np.iinfo(alpha.dtype).max).mean() > 0.5)


def _no_data_in(raster: Raster) -> NDArray[np.bool_] | None:
    """Where the file declares that an image has no data."""
    missing = None if raster.has_data is None else ~raster.has_data
    if raster.no_data is None or np.isnan(raster.no_data):
        return missing
    pixels, value = raster.pixels, raster.no_data
    # The tag is text, in which the lowest float has lost digits.
    is_lowest = pixels.dtype.kind == "f" and value < -1e38
    equal = pixels < -1e38 if is_lowest else pixels == value
    # In a single channel, 0 and the values of bytes are ordinary measurements too.
    declared = equal.all(axis=2) if value == 0 or pixels.dtype == np.uint8 else equal.any(axis=2)
    return np.asarray(declared if missing is None else declared | missing)


def _without_equal_channels(pixels: Pixels) -> Pixels:
    """One channel's file may have been saved as RGB."""
    is_grey = pixels.shape[-1] == 3 and (pixels == pixels[..., :1]).all()
    return pixels[..., :1] if is_grey else pixels
