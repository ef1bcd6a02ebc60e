"""Reading PNG with libpng, which is up to twice as quick as Pillow, and keeps all the bits of 16-bit colours."""

import io
import logging
import struct
from collections.abc import Iterator
from dataclasses import replace

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from ordseg.files.pillow_formats import read_with_pillow
from ordseg.files.raster import Raster, check_pixel_count, split_alpha, upright

MAGIC_NUMBER = b"\x89PNG"
NO_DATA_KEY = "ordseg-no-data"
"""That of the text in which a prediction declares its no-data value."""

_CHANNELS = {0: 1, 2: 3, 4: 2, 6: 4}  # by colour type; the other one is a palette
_EXIF_MARKERS = (b"eXIf", b"Xtexif", b"type exif", b"adobe.xmp")
_NO_DATA_CHUNK = f"tEXt{NO_DATA_KEY}\0".encode()

logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng warns of colour profiles, which are not used.


def read_png(data: bytes) -> Raster:
    """The picture, turned as its EXIF orientation says."""
    width, height, bits, colour_type = struct.unpack_from(">2I2B", data, 16)
    chunks = list(_further_chunks(data))
    if bits < 8 or colour_type not in _CHANNELS or any(chunk.startswith(b"acTL") for chunk in chunks):
        raster = read_with_pillow(io.BytesIO(data))  # Palettes, packed bits and animations.
    else:
        check_pixel_count(width * height)
        pixels = np.atleast_3d(imagecodecs.png_decode(data))[..., : _CHANNELS[colour_type]]
        # To find that there is no orientation, Pillow would decode the picture.
        if any(marker in chunk for chunk in chunks for marker in _EXIF_MARKERS):
            pixels = upright(pixels, Image.open(io.BytesIO(data)).getexif().get(ExifTags.Base.Orientation, 1))
        raster = split_alpha(pixels)
    no_data = [chunk.removeprefix(_NO_DATA_CHUNK) for chunk in chunks if chunk.startswith(_NO_DATA_CHUNK)]
    return replace(raster, no_data=float(no_data[0])) if no_data else raster


def _further_chunks(png: bytes) -> Iterator[bytes]:
    """The kind and the content of each chunk but the header and those of the pixels."""
    start = 8
    while start < len(png):
        end = start + 12 + int.from_bytes(png[start : start + 4])
        if png[start + 4 : start + 8] not in (b"IHDR", b"IDAT", b"IEND"):
            yield png[start + 4 : end - 4]
        start = end
