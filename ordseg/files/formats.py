"""Choosing the reader for a file, and naming the file in whatever goes wrong."""

from pathlib import Path

from PIL import Image, UnidentifiedImageError

from ordseg.errors import OrdsegError, naming
from ordseg.files import png, tiff
from ordseg.files.arrays import NETPBM_MAGIC, NPY_MAGIC, read_netpbm, read_npy
from ordseg.files.pillow_formats import read_with_pillow
from ordseg.files.raster import NO_VOLUMES, TOO_LARGE, Raster

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".jp2", ".j2k", ".pgm", ".ppm", ".tif", ".tiff")
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".dcm", ".dicom", ".nrrd", ".mha", ".mhd")
ARRAY_SUFFIX, OUTLINE_SUFFIX = ".npy", ".json"
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, *VOLUME_SUFFIXES, ARRAY_SUFFIX)


def read_raster(path: Path) -> Raster:
    """Read an image or a mask as it is stored. Every failure is an error that names the file."""
    with naming(path):
        if path.name.lower().endswith(VOLUME_SUFFIXES):
            raise OrdsegError(NO_VOLUMES)
        try:
            return _read_by_content(path)
        except OrdsegError:
            raise
        except Image.DecompressionBombError:
            raise OrdsegError(TOO_LARGE) from None
        except FileNotFoundError:
            raise OrdsegError("no such file") from None
        except UnidentifiedImageError:
            raise OrdsegError("not a readable image; export it again or remove it") from None
        except Exception as error:  # Each codec has its own ways to fail.
            raise OrdsegError(f"truncated or damaged ({error}); copy or export it again") from None


def _read_by_content(path: Path) -> Raster:
    """The first bytes say what a file is. Its extension may have been changed."""
    with path.open("rb") as stream:
        magic = stream.peek(4)[:4]
        if magic == png.MAGIC_NUMBER:
            return png.read_png(stream.read())
        if magic in tiff.MAGIC_NUMBERS:
            return tiff.read_tiff(stream)
        if magic == NPY_MAGIC:
            return read_npy(path)
        return read_netpbm(path) if magic.startswith(NETPBM_MAGIC) else read_with_pillow(stream)
