"""Telling ordseg's own files from the user's. No command replaces a file unless it is still as ordseg wrote it.

Pictures and arrays carry a signature, so that their folder holds nothing else, and so that they are known wherever
they are copied. Every other file is listed, with its checksum, in a hidden file beside it.
"""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from ordseg.errors import OrdsegError

LISTING = ".ordseg-files"
ARRAY_SIGNATURE = b"Written by ordseg"
"""Follows the values of a ``.npy`` file, where NumPy does not look."""

_PNG_SIGNATURE, _PNG_CHECKSUM = ("Software", "ordseg"), "ordseg-crc32"
_TIFF_SIGNATURE = "ordseg mask, crc32 "
_CHUNK_BYTES = 2**22


def png_signature(picture: Image.Image) -> PngImagePlugin.PngInfo:
    """The text with which a PNG says that it is a prediction."""
    info = PngImagePlugin.PngInfo()
    info.add_text(*_PNG_SIGNATURE)
    info.add_text(_PNG_CHECKSUM, _checksum_of_pixels(picture))
    return info


def tiff_signature(values: NDArray[Any]) -> str:
    """The description with which a TIFF says that it is a prediction."""
    return f"{_TIFF_SIGNATURE}{zlib.crc32(np.ascontiguousarray(values).data):08x}"


def is_prediction(path: Path) -> bool:
    """Whether a file is a mask or an overlay of ordseg's that nobody has corrected since."""
    try:
        with path.open("rb", buffering=0) as file:
            start = file.read(1024)
        if _TIFF_SIGNATURE.encode() in start:
            import tifffile

            return tiff_signature(tifffile.imread(path)).encode() in start
        if "\0".join(_PNG_SIGNATURE).encode() not in start:
            return False
        with Image.open(path) as picture:  # An editor may keep the signature.
            return _PNG_CHECKSUM not in picture.info or picture.info[_PNG_CHECKSUM] == _checksum_of_pixels(picture)
    except (OSError, ValueError):
        return False


def record_as_ours(path: Path, content: Path) -> None:
    """List the file ``content`` as ordseg's own under the name of ``path``."""
    with (path.parent / LISTING).open("ab") as listing:  # One short append is safe among processes too.
        listing.write(_entry(path.name, content))


def is_replaceable(path: Path) -> bool:
    """Whether nothing of the user's would be lost with a file."""
    if not path.exists():
        return True
    if not path.is_file():
        return False
    if not path.stat().st_size or is_prediction(path) or _is_signed_array(path):
        return True
    listing = path.parent / LISTING
    return listing.exists() and _entry(path.name, path) in listing.read_bytes()


def check_replaceable(paths: Iterable[Path]) -> None:
    """Raise if writing any of the files would destroy something of the user's."""
    if foreign := [path for path in paths if not is_replaceable(path)]:
        others = f", like {len(foreign) - 1} more," if foreign[1:] else ""
        raise OrdsegError(
            f"{foreign[0]}{others} is from elsewhere or has been changed, and would be overwritten; "
            "move it away, or write to another place"
        )


def _is_signed_array(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(ARRAY_SIGNATURE), 0))
        return path.suffix == ".npy" and file.read() == ARRAY_SIGNATURE


def _entry(name: str, content: Path) -> bytes:
    checksum = 0
    with content.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return f"{checksum:08x} {name}\n".encode(errors="backslashreplace")


def _checksum_of_pixels(picture: Image.Image) -> str:
    return f"{zlib.crc32(picture.tobytes()):08x}"
