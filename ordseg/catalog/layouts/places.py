"""What ``images`` and ``masks`` say: patterns, a folder, or nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ordseg.catalog.layouts.patterns import File, Pattern, Where, fitting, is_pattern
from ordseg.errors import OrdsegError

CHANNELS = '"images/{case}_{channel}.tif"'
EXAMPLE = '"GT/{case}/{case}_{class}.png"'


@dataclass(frozen=True)
class Place:
    """Where the user has said that some files are.

    Attributes:
        patterns: Theirs, if any are given.
        folder: Or their folder, which is empty or ends with a slash.
    """

    patterns: list[Pattern]
    folder: str | None = None

    @classmethod
    def parse(cls, root: Path, where: Where) -> Self:
        """From the option's value."""
        if not where:
            return cls([])
        if isinstance(where, str) and not is_pattern(where):
            if not (root / where).is_dir():
                raise OrdsegError(f"{root / where}: no such folder; name a folder, or a pattern such as {EXAMPLE}")
            return cls([], "" if Path(where) == Path() else f"{Path(where).as_posix()}/")
        texts = [where] if isinstance(where, str) else where
        return cls([Pattern.parse(text if is_pattern(text) else f"{text.rstrip('/')}/{{case}}") for text in texts])

    def folders(self, root: Path) -> list[str]:
        """Those that hold its files. One whose letter case differs on the disk is found from the root."""
        bases = [pattern.base for pattern in self.patterns] or [self.folder or ""]
        return [base if (root / base).is_dir() else "" for base in bases]

    def among(self, files: Sequence[File]) -> list[File]:
        """Its files, which are all of them if it says nothing."""
        if self.patterns:
            return fitting(files, self.patterns)
        return [file for file in files if file.stem.startswith(self.folder or "")]
