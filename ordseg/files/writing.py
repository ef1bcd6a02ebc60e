"""Writing text, tables and masks."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from ordseg.files.atomic import atomic
from ordseg.files.codes import LabelCodes
from ordseg.files.ownership import TIFF_SIGNATURE, png_signature
from ordseg.sample import Labels


def write_text(path: Path, text: str, listed: bool = True) -> None:
    """Write UTF-8 text. ``listed`` is as for :func:`atomic`."""
    with atomic(path, listed) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, values: Any, indent: int | None = 2) -> None:
    """Write JSON."""
    write_text(path, json.dumps(values, indent=indent, ensure_ascii=False) + "\n")


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Write a table in which text stays text when a spreadsheet opens it."""
    table = io.StringIO()
    csv.writer(table).writerows([_cell(value) for value in row] for row in rows)
    write_text(path, "\N{BYTE ORDER MARK}" + table.getvalue())


def mask_suffix(rank: int) -> str:
    """The extension of a mask of ``rank`` axes."""
    return ".png" if rank == 2 else ".tif"


def write_mask(path: Path, labels: Labels, codes: LabelCodes) -> None:
    """Write labels in their classes' mask values: a picture as PNG, and a volume as a TIFF stack."""
    values = codes.to_values(labels)
    if labels.ndim == 2:
        write_png(path, Image.fromarray(values))
        return
    import tifffile

    kind = "rgb" if values.ndim > labels.ndim else "minisblack"
    with atomic(path, listed=False) as file:
        tifffile.imwrite(file, values, photometric=kind, compression="zlib", software=TIFF_SIGNATURE)


def write_png(path: Path, picture: Image.Image) -> None:
    """Write a PNG that is signed as a prediction."""
    with atomic(path, listed=False) as file:
        picture.save(file, "PNG", pnginfo=png_signature(picture), compress_level=1)


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or it would run as a formula
    return "" if value != value else value
