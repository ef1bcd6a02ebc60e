"""The images that some patterns describe, each with the files of its channels."""

import re
from collections import Counter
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
        pattern: That of its files.
    """

    name: str
    split: str | None
    fields: Fields
    channels: dict[str, File]
    pattern: Pattern

    @property
    def file(self) -> File:
        """Its first file."""
        return next(iter(self.channels.values()))

    @property
    def group(self) -> str | None:
        """What its pattern gives."""
        return self.fields.get(GROUP)

    @property
    def is_for_testing(self) -> bool:
        """Whether it lies in a test or a validation folder, whose truth is often withheld."""
        return (self.split or split_named_by(fold_case(self.name.rpartition("/")[0]))) in ("val", "test")


def cases_of(
    patterns: Sequence[Pattern], files: Iterable[File], problems: list[str], channels: Sequence[str] | None = None
) -> list[Case]:
    """The images among ``files``. One that lacks a channel, or shares its name with another, goes to ``problems``.

    Args:
        patterns: Each file is read by the first that fits.
        files: Those that fit none are passed over.
        problems: Gets a sentence for each fault.
        channels: Those of a trained model, whose predictions keep all the folders in their names.
    """
    base_length = commonprefix([pattern.base for pattern in patterns]).rfind("/") + 1
    cases: dict[str, Case] = {}
    for file in files:
        for pattern in patterns:
            fields = pattern.read(file)
            channel = fold_case(fields.pop(CHANNEL, "")) if fields else ""
            if fields is None or (channel and channels and channel not in channels):
                continue
            stem = _without_part(file.stem, *pattern.span_of(CHANNEL, file)) if channel else file.stem
            name, split = _name_and_split(stem[base_length:]) if channels is None else (stem or "image", None)
            split = _split_of(fields[SPLIT], file) if SPLIT in fields else split
            case = cases.setdefault(fold_case(name), Case(name, split, fields, {}, pattern))
            if (first := case.channels.setdefault(channel, file)) is not file:
                problems.append(f"{file.path}: {first.path.name} has the same name, so one mask fits both; rename one")
            break
    having = Counter(channel for case in cases.values() for channel in case.channels)
    if having.keys() <= {""}:
        return list(cases.values())
    usual = [channel for channel, count in having.items() if 2 * count >= len(cases)]
    wanted = channels or sorted(usual or having, key=lambda name: (int(name) if name.isdecimal() else 0, name))
    return [_in_order(case, wanted, problems) for case in cases.values()]


def _name_and_split(stem: str) -> tuple[str, str | None]:
    folders, _, name = stem.rpartition("/")
    folders, split = without_roles(folders)
    return f"{folders}/{name}" if folders else name, split


def _without_part(stem: str, start: int, end: int) -> str:
    """A stem without the channel that lies between two positions, and without the ``_`` or ``_ch`` before that."""
    before, after = stem[:start], stem[end:]
    if before[-1:] not in ("", "/") or not after:
        return re.sub(f"(?:{SEPARATOR}|/)[a-zA-Z]*$", "", before) + after
    return before + re.sub(f"^(?:{SEPARATOR}|/)", "", after)


def _split_of(word: str, file: File) -> str:
    if split := SHORT_SPLITS.get(word.casefold()) or split_named_by(word.casefold()):
        return split
    raise OrdsegError(f"{file.path}: {{split}} is {word!r} here, which names no split; write * for such a part")


def _in_order(case: Case, wanted: Sequence[str], problems: list[str]) -> Case:
    """An image with its channels in order. A single file holds all of them itself."""
    if list(case.channels) == [""]:
        return case
    if odd := [file for channel, file in case.channels.items() if channel not in wanted]:
        problems.append(f"{odd[0].path}: it is none of the channels {short_list(wanted)}; move the file away")
    elif missing := [channel for channel in wanted if channel not in case.channels]:
        problems.append(f"{case.file.path}: its image lacks the channel {short_list(missing)}; add that file")
    else:
        return case._replace(channels={channel: case.channels[channel] for channel in wanted})
    return case
