"""Writing files so that a crash or a full disk never leaves half of one."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image, PngImagePlugin

from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.grid import Grid, format_shape
from ordseg.sample import Labels

_SIGNATURE = "Software", "ordseg"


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


def write_mask(path: Path, labels: Labels, grid: Grid, codes: LabelCodes) -> None:
    """Write labels in their classes' mask values. ``grid`` is that of their image, which must be a picture."""
    if grid.rank != 2:
        raise OrdsegError(f"{path}: a PNG cannot hold a volume of {format_shape(grid.shape)}")
    write_png(path, codes.to_picture(labels))


def write_png(path: Path, picture: Image.Image) -> None:
    """Write a PNG that :func:`written_by_us` recognises."""
    info = PngImagePlugin.PngInfo()
    info.add_text(*_SIGNATURE)
    with atomic(path) as scratch:
        picture.save(scratch, "PNG", pnginfo=info, compress_level=1)


def written_by_us(path: Path) -> bool:
    """Whether a file is a prediction, and so no input and nobody's hand-made mask."""
    with path.open("rb") as file:
        return "\0".join(_SIGNATURE).encode() in file.read(64)


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or it would run as a formula
    return "" if value != value else value
