"""Writing files so that a crash or a full disk never leaves half of one."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image, PngImagePlugin

from ordseg.files.codes import LabelCodes
from ordseg.sample import Labels

_SIGNATURE = "Software", "ordseg"
_TIFF_SIGNATURE = "ordseg mask"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path beside ``path``, which replaces it if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, values: Any, indent: int | None = 2) -> None:
    """Write JSON."""
    write_text(path, json.dumps(values, indent=indent, ensure_ascii=False) + "\n")


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Write a table in which text stays text when a spreadsheet opens it."""
    with (
        atomic(path) as scratch,
        scratch.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerows([_cell(value) for value in row] for row in rows)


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
    with atomic(path) as scratch:
        tifffile.imwrite(scratch, values, photometric=kind, compression="zlib", software=_TIFF_SIGNATURE)


def write_png(path: Path, picture: Image.Image) -> None:
    """Write a PNG that :func:`written_by_us` recognises."""
    info = PngImagePlugin.PngInfo()
    info.add_text(*_SIGNATURE)
    with atomic(path) as scratch:
        picture.save(scratch, "PNG", pnginfo=info, compress_level=1)


def written_by_us(path: Path) -> bool:
    """Whether a file is a prediction, and so no input and nobody's hand-made mask."""
    with path.open("rb") as file:
        start = file.read(1024)
    return "\0".join(_SIGNATURE).encode() in start[:64] or _TIFF_SIGNATURE.encode() in start


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or it would run as a formula
    return "" if value != value else value
