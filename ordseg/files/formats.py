"""Choosing the reader for a file, and naming the file in whatever goes wrong."""

from pathlib import Path

from PIL import Image, UnidentifiedImageError

from ordseg.errors import OrdsegError, naming
from ordseg.files.pillow_formats import read_with_pillow
from ordseg.files.raster import NO_VOLUMES, TOO_LARGE, Raster
from ordseg.files.tiff import read_tiff

TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".jp2", ".pgm", ".ppm", *TIFF_SUFFIXES)
LOSSY_SUFFIXES = (".jpg", ".jpeg")
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".dcm", ".dicom", ".nrrd", ".mha", ".mhd")


def read_raster(path: Path) -> Raster:
    """Read an image or a mask as it is stored. Every failure is an error that names the file."""
    with naming(path):
        if path.name.lower().endswith(VOLUME_SUFFIXES):
            raise OrdsegError(NO_VOLUMES)
        try:
            return read_tiff(path) if path.suffix.lower() in TIFF_SUFFIXES else read_with_pillow(path)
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
