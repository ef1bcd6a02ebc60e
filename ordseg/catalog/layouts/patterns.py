"""Patterns that say where a data set's files are, such as ``GT/{case}/{case}_{class}.png``."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from ordseg.errors import OrdsegError
from ordseg.files.formats import ARRAY_SUFFIX, IMAGE_SUFFIXES, OUTLINE_SUFFIX
from ordseg.files.pairing import NamedFile, fold_case, list_files, split_extension, stem_of

CASE, CHANNEL, CLASS, SPLIT, GROUP = "case", "channel", "class", "split", "group"
ANY_PICTURE = ".*"

Fields = dict[str, str]
Where = str | list[str] | None
"""A folder, a pattern or several patterns, as ``images`` and ``masks`` take them."""

_PART = re.compile(r"(\{\{|\}\}|\{\w+\}|\*\*/|\*)")
_WITHIN_ONE_FOLDER = (CHANNEL, CLASS, SPLIT, GROUP)
_SUFFIXES = (*IMAGE_SUFFIXES, OUTLINE_SUFFIX)


class File(NamedTuple):
    """A file below a data set's folder.

    Attributes:
        stem: Its path below that folder, without the extension.
        suffix: The extension, in lower case.
        path: Where it is.
    """

    stem: str
    suffix: str
    path: Path

    @classmethod
    def of(cls, named: NamedFile) -> Self:
        """From an entry of :func:`ordseg.data.listed`."""
        return cls(str(named[0]), split_extension(named[1].name)[1], named[1])

    @property
    def name(self) -> str:
        """Its stem with its extension."""
        return self.stem + self.suffix

    @property
    def kind(self) -> str:
        """``ANY_PICTURE``, or the extension of a file that may well hold something else."""
        return self.suffix if self.suffix in (ARRAY_SUFFIX, OUTLINE_SUFFIX) else ANY_PICTURE


def files_below(root: Path, folders: Iterable[str] = ("",)) -> list[File]:
    """Every file in these folders of ``root`` that could be an image or its truth."""
    files = {}
    for folder in set(folders):
        for path in list_files(root / folder, _SUFFIXES):
            stem = folder + stem_of(path, root / folder)
            suffix = split_extension(path.name)[1]
            files[stem + suffix, path.name] = File(stem, suffix, path)
    return [files[name] for name in sorted(files)]


@dataclass(frozen=True)
class Pattern:
    """The paths of some files. Letter case does not matter.

    Attributes:
        stem: The path without the extension, with fields in braces, ``*`` for any text and ``**/`` for any folders.
        suffix: The extension, or ``ANY_PICTURE``.

    Example:
        >>> pattern, file = Pattern.parse("GT/{case}_{class}.png"), File("GT/a_optic_disc", ".png", Path())
        >>> [tuple(fields.values()) for fields in pattern.readings(file)]
        [('a_optic', 'disc'), ('a', 'optic_disc')]
    """

    stem: str
    suffix: str = ANY_PICTURE

    @classmethod
    def parse(cls, text: str) -> Self:
        """A pattern as users write it. Without an extension it takes any picture."""
        text = unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")
        stem, suffix = split_extension(text)
        pattern = cls(stem, suffix) if suffix in _SUFFIXES else cls(text.removesuffix(ANY_PICTURE))
        if re.search("[{}]", _PART.sub("", text)):
            raise OrdsegError(f"the pattern {text!r} has a stray brace; a field is a word in braces, such as {{case}}")
        return pattern

    @classmethod
    def of_files(cls, stem: str, files: Iterable[File]) -> Self:
        """With the extension that these files have."""
        suffixes = {file.suffix for file in files}
        return cls(stem, suffixes.pop() if len(suffixes) == 1 else ANY_PICTURE)

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The names of its fields."""
        return tuple(dict.fromkeys(part[1:-1] for part in _PART.findall(self.stem) if part[1:-1].isidentifier()))

    @cached_property
    def base(self) -> str:
        """The folders before its first field, with a slash after them."""
        fixed = re.split(r"\{\w+\}|\*", self.stem)[0]
        return fixed[: fixed.rfind("/") + 1].replace("{{", "{").replace("}}", "}")

    @cached_property
    def fixed_letters(self) -> int:
        """How much of a path it spells out. Of two patterns that fit a file, that with more is meant."""
        return sum(map(str.isalnum, _PART.sub("", self.stem)))

    @cached_property
    def around_channel(self) -> str | None:
        """A pattern for the channel alone, which fits such files in any folder and under any case."""
        *_, last = parts = self.stem.split("/")
        part = next((part for part in reversed(parts) if f"{{{CHANNEL}}}" in part), None)
        if part is None:
            return None
        return "**/" + re.sub(rf"\{{(?!{CHANNEL}\}})\w+\}}", "*", part) + ("" if part == last else "/**/*")

    def readings(self, file: File) -> Iterator[Fields]:
        """Each way in which a file fits, with the longest case first."""
        longest_case = None
        while self.suffix in (file.suffix, file.kind) and (
            match := _regex(self.stem, longest_case).fullmatch(file.stem)
        ):
            fields = match.groupdict()
            yield fields
            if len(fields.get(CASE, "")) <= 1:
                return
            longest_case = len(fields[CASE]) - 1

    def read(self, file: File) -> Fields | None:
        """The first of :meth:`readings`, if the file fits."""
        match = self.suffix in (file.suffix, file.kind) and _regex(self.stem, None).fullmatch(file.stem)
        return match.groupdict() if match else None

    def span_of(self, field: str, file: File) -> tuple[int, int]:
        """Where a field lies in the stem of a file that fits."""
        match = _regex(self.stem, None).fullmatch(file.stem)
        assert match
        return match.span(field)

    def __str__(self) -> str:
        return self.stem + self.suffix


def escaped(text: str) -> str:
    """Text that stands for itself in a pattern."""
    return text.replace("{", "{{").replace("}", "}}")


def is_pattern(text: str) -> bool:
    """Whether ``images`` or ``masks`` names files, and no folder."""
    return bool(re.search(r"\{\w+\}|\*", text)) or text.lower().endswith(OUTLINE_SUFFIX)


def fitting(files: Iterable[File], patterns: Sequence[Pattern]) -> list[File]:
    """The files that fit any of the patterns."""
    return [file for file in files if any(pattern.read(file) is not None for pattern in patterns)]


def without(files: Iterable[File], others: Iterable[File]) -> list[File]:
    """The files that are not among ``others``."""
    taken = {file.name for file in others}
    return [file for file in files if file.name not in taken]


def pictures_or_arrays(files: Sequence[File]) -> list[File]:
    """The pictures, or else the arrays. Beside pictures, an array is something that was made from them."""
    return [file for file in files if file.kind == ANY_PICTURE] or [file for file in files if file.kind == ARRAY_SUFFIX]


def files_at(place: Path) -> tuple[list[File], list[Pattern]]:
    """The files below a folder that a command is given, or those of a pattern in its place, with that pattern."""
    if place.is_dir() or not is_pattern(place.as_posix()):
        return files_below(place), []
    pattern = Pattern.parse(place.as_posix())
    within = Pattern(pattern.stem[len(escaped(pattern.base)) :], pattern.suffix)
    return fitting(files_below(Path(pattern.base)), [within]), [within]


def as_written(patterns: Sequence[Pattern]) -> str | list[str]:
    """Patterns as a config has them."""
    return str(patterns[0]) if len(patterns) == 1 else [str(pattern) for pattern in patterns]


def key_of(fields: Fields, names: Sequence[str]) -> tuple[str, ...]:
    """What an image and its masks have in common."""
    return tuple([fold_case(fields.get(name, "")) for name in names])


@lru_cache(maxsize=4096)
def _regex(stem: str, longest_case: int | None) -> re.Pattern[str]:
    wildcards, parts, seen = {"*": "[^/]*", "**/": "(?:.*/)?", "{{": r"\{", "}}": r"\}"}, [], set()
    for position, part in enumerate(_PART.split(stem)):
        name = part[1:-1]
        if position % 2 == 0 or part in wildcards:
            parts.append(wildcards[part] if position % 2 else re.escape(part))
        elif name in seen:
            parts.append(f"(?P={name})")
        else:
            seen.add(name)
            length = f"{{1,{longest_case}}}" if name == CASE and longest_case else "+"
            lazily = "?" if name == GROUP else ""  # In {group}_{case}, the patient is the first word.
            parts.append(f"(?P<{name}>{'[^/]' if name in _WITHIN_ONE_FOLDER else '.'}{length}{lazily})")
    return re.compile("".join(parts), re.IGNORECASE | re.DOTALL)
