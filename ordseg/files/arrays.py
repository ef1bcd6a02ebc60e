"""Reading the formats that are little more than an array: ``.npy``, PGM and PPM."""

from pathlib import Path

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.files.raster import NO_VOLUMES, Raster, check_pixel_count
from ordseg.sample import MAX_CHANNELS

NPY_MAGIC = b"\x93NUM"
NETPBM_MAGIC = (b"P2", b"P3", b"P5", b"P6")


def read_npy(path: Path) -> Raster:
    """An ``(H, W)`` array, or one with a short axis of channels or classes before or after those."""
    try:
        array = np.load(path, mmap_mode="r")
    except ValueError as error:
        raise OrdsegError(f"it is no plain array of numbers ({error}); save just the array") from None
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or not array.size:
        raise OrdsegError(f"it holds {array.dtype} of shape {array.shape}, which is no picture")
    array = np.atleast_3d(array)
    if array.shape[0] < array.shape[2]:
        array = np.moveaxis(array, 0, -1)
    if array.shape[2] > max(1, min(MAX_CHANNELS, min(array.shape[:2]) - 1)):
        raise OrdsegError(f"it is a stack of {array.shape[2]} planes, and {NO_VOLUMES}")
    check_pixel_count(array.shape[0] * array.shape[1])
    return Raster(np.array(array, dtype=array.dtype.newbyteorder("="), order="C"), is_colour=False)


def read_netpbm(path: Path) -> Raster:
    """The values as stored. Pillow would stretch them to 8 bits by the maximum in the header."""
    import netpbmfile

    with netpbmfile.NetpbmFile(path) as file:
        check_pixel_count(file.width * file.height)
        pixels = file.asarray()
        if pixels.shape[:2] != (file.height, file.width) or pixels.ndim > 2 + (file.depth > 1):
            raise OrdsegError(f"it holds several frames, and {NO_VOLUMES}")
    return Raster(np.atleast_3d(pixels).astype(pixels.dtype.newbyteorder("=")))
