"""Reading the picture formats that Pillow knows."""

from dataclasses import replace
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, ImageOps

from ordseg.errors import OrdsegError
from ordseg.files.raster import MAX_PIXELS, NO_VOLUMES, Raster, check_pixel_count, split_alpha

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
        if file.format == "JPEG2000" and file.mode not in ("P", "PA", "CMYK"):
            raster = split_alpha(np.atleast_3d(imagecodecs.jpeg2k_decode(_whole(stream))))  # Pillow rescales the bits.
        else:
            file.load()
            ImageOps.exif_transpose(file, in_place=True)
            raster = raster_of(file)
        if file.format in ("JPEG", "MPO") or (file.format == "WEBP" and b"VP8L" not in _whole(stream)):
            return replace(raster, is_lossy=True)
        return raster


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
