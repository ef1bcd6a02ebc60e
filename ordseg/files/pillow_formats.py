"""Reading the picture formats that Pillow knows."""

import logging
from dataclasses import replace
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from ordseg.errors import OrdsegError
from ordseg.files.raster import MAX_PIXELS, NO_VOLUMES, Raster, check_pixel_count, split_alpha, upright

PNG_NO_DATA = "ordseg-no-data"
"""The key of the text in which a predicted PNG declares its no-data value."""

_PLAIN_PNG_MODES = ("L", "LA", "RGB", "RGBA", "I;16B", "LA;16B", "RGB;16B", "RGBA;16B")
_EXIF_MARKERS = (b"eXIf", b"Xtexif", b"type exif", b"adobe.xmp")

logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng warns of colour profiles, which are not used.

# Pillow's own limit would refuse ordinary slide and satellite images.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_with_pillow(stream: BinaryIO) -> Raster:
    """The picture, turned as its EXIF orientation says."""
    with Image.open(stream) as file:
        check_pixel_count(file.width * file.height)
        # The further frames of a phone's JPEG are only previews.
        if file.format != "MPO" and getattr(file, "n_frames", 1) > 1:
            raise OrdsegError(f"it holds several frames, and {NO_VOLUMES}")
        if file.format == "PNG" and _stored_mode(file) in _PLAIN_PNG_MODES:
            raster = _read_png(_whole(stream), file)
        elif file.format == "JPEG2000" and file.mode not in ("P", "PA", "CMYK"):
            raster = split_alpha(np.atleast_3d(imagecodecs.jpeg2k_decode(_whole(stream))))  # Pillow rescales the bits.
        else:
            file.load()
            ImageOps.exif_transpose(file, in_place=True)
            raster = raster_of(file)
        if file.format in ("JPEG", "MPO") or (file.format == "WEBP" and b"VP8L" not in _whole(stream)):
            return replace(raster, is_lossy=True)
        return replace(raster, no_data=float(file.info[PNG_NO_DATA])) if PNG_NO_DATA in file.info else raster


def raster_of(picture: Image.Image) -> Raster:
    """The values of a picture that Pillow has read."""
    image = picture.convert("RGB") if picture.mode in ("CMYK", "YCbCr", "LAB", "HSV") else picture
    pixels = np.atleast_3d(np.asarray(image))
    if image.mode == "1":
        return Raster(pixels.view(np.uint8) > 0)  # Pillow's true is the byte 255, which is no valid bool
    if image.mode not in ("P", "PA"):
        return split_alpha(pixels)
    colours = np.array(image.getpalette("RGB"), dtype=np.uint8).reshape(-1, 3)
    alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
    return Raster(pixels[..., :1], alpha, np.pad(colours, ((0, 256 - len(colours)), (0, 0))))


def _whole(stream: BinaryIO) -> bytes:
    stream.seek(0)
    return stream.read()


def _stored_mode(png: ImageFile.ImageFile) -> object:
    arguments = png.tile[0].args
    return arguments[0] if isinstance(arguments, tuple) else arguments  # An interlaced file has a further one.


def _read_png(data: bytes, file: Image.Image) -> Raster:
    """libpng is up to twice as quick as Pillow, which would also keep only the high bytes of 16-bit colours."""
    pixels = np.atleast_3d(imagecodecs.png_decode(data))[..., : len(file.getbands())]
    if _may_be_turned(data):  # To find that there is none, Pillow decodes the picture.
        pixels = upright(pixels, file.getexif().get(ExifTags.Base.Orientation, 1))
    return split_alpha(pixels)


def _may_be_turned(png: bytes) -> bool:
    """Whether any chunk but those of the pixels holds EXIF data, in one of the forms that Pillow reads."""
    start = 8
    while start < len(png):
        end = start + 12 + int.from_bytes(png[start : start + 4])
        if png[start + 4 : start + 8] != b"IDAT" and any(marker in png[start:end] for marker in _EXIF_MARKERS):
            return True
        start = end
    return False
