"""Writing predicted masks in the form that the data came in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ordseg.files.atomic import atomic
from ordseg.files.codes import LabelCodes
from ordseg.files.masks import COLOUR, Codes, colour_codes, coordinates
from ordseg.files.ownership import png_signature, tiff_signature
from ordseg.files.png import NO_DATA_KEY
from ordseg.files.raster import Palette
from ordseg.files.tiff import NO_DATA_TAG, Tag
from ordseg.order import IGNORE
from ordseg.sample import Labels, look_up


def mask_suffix(rank: int, position: Sequence[Tag] = ()) -> str:
    """The extension of a mask of ``rank`` axes. Only TIFF holds a volume, or a position on a map."""
    return ".png" if rank == 2 and not position else ".tif"


def write_mask(
    path: Path, labels: Labels, codes: LabelCodes, palette: Palette | None = None, position: Sequence[Tag] = ()
) -> None:
    """Write labels in their classes' first mask values.

    Args:
        path: With the extension of :func:`mask_suffix`.
        labels: Those that are ignored get a value that no class has, which the file declares as no data.
        codes: The classes' values.
        palette: That of the training masks.
        position: The tags that place the image on a map.
    """
    stored, palette = _stored_values(codes, palette)
    no_data = _spare_value(codes, stored) if labels.max() == IGNORE else None
    table = np.full(IGNORE + 1, no_data or 0, dtype=np.int64)
    table[: len(stored)] = stored
    if table.max() >= COLOUR:
        values = look_up(coordinates(table).astype(np.uint8), labels)
    else:
        values = look_up(table.astype(np.uint8 if table.max() < 256 else np.uint16), labels)

    if path.suffix == ".tif":
        _write_tiff(path, values, values.ndim > labels.ndim, palette, no_data, position)
        return
    picture = Image.fromarray(values)
    if palette is not None:
        picture.putpalette(palette.tobytes())
    write_png(path, picture, no_data)


def write_png(path: Path, picture: Image.Image, no_data: int | None = None) -> None:
    """Write a PNG that is signed as a prediction."""
    text = png_signature(picture)
    if no_data is not None:
        text.add_text(NO_DATA_KEY, str(no_data))
    with atomic(path, listed=False) as file:
        picture.save(file, "PNG", pnginfo=text, compress_level=1)


def _stored_values(codes: LabelCodes, palette: Palette | None) -> tuple[Codes, Palette | None]:
    """What a file holds for each class, and the palette if that can show them all."""
    firsts = codes.firsts
    if palette is None:
        return firsts, None
    if firsts.max() < len(palette):
        return firsts, palette
    is_shown = firsts[:, None] == colour_codes(palette)
    return (is_shown.argmax(axis=1), palette) if is_shown.any(axis=1).all() else (firsts, None)


def _spare_value(codes: LabelCodes, stored: Codes) -> int:
    """An ignored value that fits in a byte, or else the highest that no class has."""
    values = (*(code for code in codes.ignore if 0 <= code < 256), *range(255, -1, -1))
    return next(value for value in values if value not in stored and not codes.claims(value))


def _write_tiff(
    path: Path,
    values: NDArray[Any],
    is_colour: bool,
    palette: Palette | None,
    no_data: int | None,
    position: Sequence[Tag],
) -> None:
    import tifffile

    tags = [*position, *([] if no_data is None else [(NO_DATA_TAG, 2, 0, str(no_data))])]
    with atomic(path, listed=False) as file:
        tifffile.imwrite(
            file,
            values,
            photometric="rgb" if is_colour else "minisblack" if palette is None else "palette",
            colormap=None if palette is None else palette.T.astype(np.uint16) * 257,
            compression="zlib",
            description=tiff_signature(values),
            metadata=None,
            extratags=[(*tag, True) for tag in tags],
        )
