"""Finding the ways in which other files are named after the images. Each is a candidate for the truth."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ordseg.catalog.folder_words import BOUNDARY, SEPARATOR
from ordseg.catalog.layouts.cases import Case
from ordseg.catalog.layouts.owners import Owners
from ordseg.catalog.layouts.patterns import CASE, SPLIT, File, Pattern, escaped
from ordseg.files.pairing import fold_case

_RECENT = 8  # candidates that a file is tried against before its name is taken apart
_NUMBERED = re.compile(rf"\{{case\}}{SEPARATOR}?\d+$")


@dataclass
class Candidate:
    """The files that follow one pattern.

    Attributes:
        stem: The pattern without its extension.
        kind: As for :class:`File`.
        files: Each by the position of its image.
    """

    stem: str
    kind: str
    files: dict[int, File] = field(default_factory=dict)

    @property
    def pattern(self) -> Pattern:
        """With the extension that its files have."""
        return Pattern.of_files(self.stem, self.files.values())

    @cached_property
    def _of_any_extension(self) -> list[Pattern]:
        return [Pattern(self.stem, self.kind)]

    def image_of(self, file: File, images: Owners) -> int | None:
        """The position of the one image after which ``file`` is named in this way, if there is one."""
        owner = images.of(file, self._of_any_extension)
        return owner.positions[0] if owner and len(owner.positions) == 1 else None


def find_candidates(cases: Sequence[Case], files: Sequence[File]) -> list[Candidate]:
    """Sort the files by how they are named after an image, the commonest way first. The others are left out."""
    images, found, recent = Owners(cases), dict[tuple[str, str], Candidate](), list[Candidate]()
    for file in files:
        known = ((each, position) for each in recent if (position := each.image_of(file, images)) is not None)
        candidate, position = next(known, (None, None))
        if candidate is None:
            stem, position = next(_patterns_of(file, images), ("", None))
            if position is None:
                continue
            candidate = found.setdefault((fold_case(stem), file.kind), Candidate(stem, file.kind))
            recent = sorted([candidate, *recent[:_RECENT]], key=lambda each: len(each.stem))
        assert position is not None
        candidate.files[position] = file

    kept: list[Candidate] = []
    for candidate in sorted(found.values(), key=lambda each: -len(each.files)):
        # In 1/1.png the folder looks like the case, until 1/2.png shows that it is not.
        for position, file in list(candidate.files.items()):
            if other := next((each for each in kept[:_RECENT] if each.image_of(file, images) == position), None):
                other.files[position] = candidate.files.pop(position)
        # cell_1_2 is another picture than cell_1, unless most masks are numbered so.
        if candidate.files and not (
            _NUMBERED.search(candidate.stem) and 2 * len(candidate.files) <= max(len(cases), 2)
        ):
            kept.append(candidate)
    return kept


def _patterns_of(file: File, images: Owners) -> Iterator[tuple[str, int]]:
    """The pattern of a file and the position of its image, for each case in its path, the likeliest first."""
    stem, (_, with_case) = file.stem, images.by((CASE,))
    cuts, name_start = [cut.start() for cut in BOUNDARY.finditer(stem)], stem.rfind("/") + 1
    spans = [(a, b) for a in cuts for b in cuts if a < b and (fold_case(stem[a:b]),) in with_case]
    spans.sort(key=lambda span: (span[1] <= name_start, stem[span[0] - 1 : span[0]] not in "/", span[0] - span[1]))
    for start, end in spans:
        value = stem[start:end]
        folders = _with_field(escaped(stem[:start]), CASE, value, may_go_on=not value.isdigit()) or escaped(
            stem[:start]
        )
        pattern, fitting = f"{folders}{{case}}{escaped(stem[end:])}", []
        positions = with_case[(fold_case(value),)]
        for position in positions:
            own, is_whole = pattern, True
            for name, text in images.cases[position].fields.items():
                with_field = own if name == CASE else _with_field(own, name, text, may_go_on=True)
                own, is_whole = with_field or own, is_whole and with_field is not None
            if is_whole or len(positions) == 1:
                fitting.append((own, position))
        yield from sorted(fitting, key=lambda each: len(each[0]))


def _with_field(pattern: str, name: str, value: str, may_go_on: bool) -> str | None:
    """A pattern with a field in place of its value, where a folder begins with that. None if none does."""
    before = r"(?<![^/])" if name != SPLIT else r"(?<!\{)"
    after = r"(?!\d)" if may_go_on and value[-1].isdigit() else r"(?-i:(?![a-z]))" if may_go_on else "(?=/)"
    if name == SPLIT:  # It may be glued to another word, as in labelsTr and trainannot.
        after = r"(?=[^/{}]*/)"
    replaced, count = re.subn(f"{before}{re.escape(escaped(value))}{after}", f"{{{name}}}", pattern, flags=re.I)
    return replaced if count else None
