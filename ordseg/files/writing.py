"""Writing text and tables."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ordseg.files.atomic import atomic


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


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or it would run as a formula
    return "" if value != value else value
