"""Reading TIFF, and a GeoTIFF's position."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ordseg.errors import OrdsegError
from ordseg.files.raster import NO_VOLUMES, Raster, check_pixel_count, upright
from ordseg.sample import MAX_CHANNELS

Tag = tuple[int, int, int, Any]
"""A tag's code, type, count and value, as tifffile writes it."""

MAGIC_NUMBERS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
NO_DATA_TAG = 42113

_POSITION_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)  # scale, tie points, matrix, keys and RPCs
_ORIENTATION_TAG = 274
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _YCBCR = 0, 1, 2, 3, 6
_COLOUR_MODELS = {5: "CMYK", _YCBCR: "YCbCr", 8: "LAB"}
_JPEG = (6, 7, 34892)

# tifffile complains of a no-data value that the pixels' type cannot hold, which then simply never occurs.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


def read_tiff(stream: BinaryIO) -> Raster:
    """The largest picture of a file with all its channels, turned as its orientation tag says."""
    import tifffile

    with tifffile.TiffFile(stream) as file:
        own_masks = [series for series in file.series if series.keyframe.is_mask]
        pictures = [series for series in file.series if not series.keyframe.is_mask]
        series = max(pictures, key=lambda each: each.keyframe.imagelength * each.keyframe.imagewidth)
        page = series.keyframe
        orientation = int(page.tags.valueof(_ORIENTATION_TAG, 1))
        pixels = upright(_channels_last(series, [each for each in pictures if each is not series]), orientation)
        has_alpha = bool(page.extrasamples and page.extrasamples[-1]) and pixels.dtype.kind == "u"
        pixels, alpha = (pixels[..., :-1], pixels[..., -1]) if has_alpha else (pixels, None)
        own_mask = next((each for each in own_masks if each.shape == (page.imagelength, page.imagewidth)), None)
        no_data = page.tags.valueof(NO_DATA_TAG)
        return Raster(
            _as_grey_or_rgb(pixels, page),
            alpha,
            _eight_bit_colours(page.colormap) if page.photometric == _PALETTE and page.colormap is not None else None,
            is_colour=page.photometric not in (_MIN_IS_WHITE, _MIN_IS_BLACK),
            alpha_may_be_data=True,
            is_on_a_map=any(code in page.tags for code in _POSITION_TAGS),
            is_lossy=page.compression in _JPEG,
            inverted_from=2**page.bitspersample - 1 if page.photometric == _MIN_IS_WHITE else None,
            no_data=float(str(no_data).replace(",", ".")) if no_data else None,
            has_data=None if own_mask is None else upright(own_mask.asarray() > 0, orientation),
        )


def position_of(path: Path) -> list[Tag]:
    """The tags that place a GeoTIFF on the earth. Any other file has none."""
    import tifffile

    with suppress(OSError, tifffile.TiffFileError, IndexError), tifffile.TiffFile(path) as file:  # Reading says why.
        tags = file.pages.first.tags
        position = [(tag.code, int(tag.dtype), tag.count, tag.value) for tag in tags if tag.code in _POSITION_TAGS]
        if position and tags.valueof(_ORIENTATION_TAG, 1) != 1:
            raise OrdsegError(f"{path}: it is both turned and placed on a map, which programs read differently")
        return position
    return []


def _channels_last(series: Any, others: list[Any]) -> NDArray[Any]:
    """``(H, W, C)``. Smaller ``others`` are overviews and thumbnails, but those of the same size are slices."""
    axes, shape = series.axes, series.shape
    if axes == "QYX" and shape[2] <= MAX_CHANNELS and shape[2] < min(shape[:2]):
        axes = "YXC"  # an (H, W, C) array that was saved without naming its axes
    further = [axis for axis, size in zip(axes, shape, strict=True) if axis not in "YX" and size > 1]
    if further not in ([], ["C"], ["S"]) or any(other.shape == shape for other in others):
        raise OrdsegError(
            f"it is a stack of shape {shape}, and {NO_VOLUMES} (if these are channels or classes, save with axes CYX)"
        )
    height, width = shape[axes.index("Y")], shape[axes.index("X")]
    check_pixel_count(height * width)
    pixels: NDArray[Any] = np.moveaxis(series.asarray(), (axes.index("Y"), axes.index("X")), (0, 1))
    return pixels.reshape(height, width, -1)


def _as_grey_or_rgb(pixels: NDArray[Any], page: Any) -> NDArray[Any]:
    is_converted = page.photometric == _YCBCR and page.compression in _JPEG  # The JPEG decoder has done it.
    if is_converted or page.photometric in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE):
        return pixels
    model = _COLOUR_MODELS.get(page.photometric)
    if model is None or pixels.dtype != np.uint8 or pixels.shape[2] != Image.getmodebands(model):
        raise OrdsegError(f"its {pixels.dtype} colour model ({page.photometric!r}) is not read; save it as grey or RGB")
    return np.asarray(Image.frombytes(model, pixels.shape[1::-1], pixels.tobytes()).convert("RGB"))


def _eight_bit_colours(colormap: NDArray[Any]) -> NDArray[np.uint8]:
    """TIFF asks for 16 bits, but some writers fill in 8."""
    colours = (colormap.T >> (8 if colormap.max() > 255 else 0)).astype(np.uint8)
    return np.pad(colours, ((0, max(256 - len(colours), 0)), (0, 0)))
