"""Naming the masks that a command writes for a folder, so that none replaces another."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ordseg.errors import DataError
from ordseg.files.pairing import fold_case, stem_of


class Outcome(NamedTuple):
    """What became of a folder.

    Attributes:
        written: The name of each mask that was written, with what the user should know about it, if anything.
        problems: A sentence for each file that gave none.
    """

    written: dict[str, str | None]
    problems: list[str]


def names_of_outputs(paths: Sequence[Path], base: Path) -> dict[str, Path]:
    """Each file by the name of its mask, which is its path below ``base`` without the extension."""
    names = [(stem_of(path, base), path) for path in paths]
    check_distinct(names)
    return dict(names)


def check_distinct(names: Iterable[tuple[str, Path]]) -> None:
    """Raise if the masks of two files would have one name."""
    seen: dict[str, Path] = {}
    problems = [
        f"{path}: its mask would replace that of {other.name}; rename one"
        for name, path in names
        if (other := seen.setdefault(fold_case(name), path)) != path
    ]
    if problems:
        raise DataError(problems)
