"""The images that some patterns describe, each with the files of its channels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import NamedTuple

from ordseg.catalog.folder_words import SEPARATOR, SHORT_SPLITS, without_roles
from ordseg.catalog.layouts.patterns import CHANNEL, GROUP, SPLIT, Fields, File, Pattern
from ordseg.catalog.name_splits import split_named_by
from ordseg.errors import OrdsegError, short_list
from ordseg.files.pairing import fold_case


class Case(NamedTuple):
    """An image that has not met its masks yet.

    Attributes:
        name: Its path below the patterns' folder, without folders such as ``images``, the channel and the extension.
        split: What its folders or its pattern give.
        fields: Of its pattern, but for the channel.
        channels: Its files by their channel, in order. A single file has the key ``""``.
    """

    name: str
    split: str | None
    fields: Fields
    channels: dict[str, File]

    @property
    def file(self) -> File:
        """Its first file."""
        return next(iter(self.channels.values()))

    @property
    def group(self) -> str | None:
        """What its pattern gives."""
        return self.fields.get(GROUP)


def cases_of(patterns: Sequence[Pattern], files: Iterable[File], problems: list[str]) -> list[Case]:
    """The images among ``files``. One that lacks a channel, or shares its name with another, goes to ``problems``."""
    shared = commonprefix([pattern.base for pattern in patterns])
    base_length = shared.rfind("/") + 1
    cases: dict[str, Case] = {}
    for file in files:
        for pattern in patterns:
            if (fields := pattern.read(file)) is not None:
                channel = fold_case(fields.pop(CHANNEL, ""))
                stem = without_part(file.stem, *pattern.span_of(CHANNEL, file)) if channel else file.stem
                folders, _, name = stem[base_length:].rpartition("/")
                folders, split = without_roles(folders)
                name = f"{folders}/{name}" if folders else name
                split = _split_of(fields[SPLIT], file) if SPLIT in fields else split
                case = cases.setdefault(fold_case(name), Case(name, split, fields, {}))
                if (first := case.channels.setdefault(channel, file)) != file:
                    problems.append(
                        f"{file.path}: {first.path.name} has the same name, so one mask fits both; rename one"
                    )
                break
    return _with_all_channels(list(cases.values()), problems)


def without_part(stem: str, start: int, end: int) -> str:
    """A stem without the channel that lies between two positions, and without the separator beside that."""
    before, after = stem[:start], stem[end:]
    if before[-1:] not in ("", "/") or not after:
        return re.sub(f"(?:{SEPARATOR}|/)$", "", before) + after
    return before + re.sub(f"^(?:{SEPARATOR}|/)", "", after)


def _split_of(word: str, file: File) -> str:
    if split := SHORT_SPLITS.get(word.casefold()) or split_named_by(word.casefold()):
        return split
    raise OrdsegError(f"{file.path}: {{split}} is {word!r} here, which names no split; write * for such a part")


def _with_all_channels(cases: list[Case], problems: list[str]) -> list[Case]:
    having = defaultdict(list)
    for case in cases:
        for channel in case.channels:
            having[channel].append(case)
    if list(having) in ([], [""]):
        return cases
    names, whole = sorted(having, key=lambda name: (int(name) if name.isdecimal() else 0, name)), []
    for case in cases:
        odd = [name for name in case.channels if 2 * len(having[name]) < len(cases)]
        missing = [name for name in names if name not in case.channels and 2 * len(having[name]) >= len(cases)]
        if odd:
            problems.append(f"{case.channels[odd[0]].path}: few images have the channel {odd[0]}; move the file away")
        elif missing:
            problems.append(f"{case.file.path}: its image lacks the channel {short_list(missing)}; add that file")
        whole.append(case._replace(channels={name: case.channels[name] for name in names if name in case.channels}))
    return whole
