"""Finding the ways in which other files are named after the images. Each is a candidate for the truth."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ordseg.catalog.folder_words import BOUNDARY, SEPARATOR, with_split_field
from ordseg.catalog.layouts.cases import Case
from ordseg.catalog.layouts.owners import Owners
from ordseg.catalog.layouts.patterns import CASE, SPLIT, File, Pattern, escaped
from ordseg.files.pairing import fold_case

_RECENT = 8  # candidates that a file is tried against before its name is taken apart
_NUMBERED = re.compile(rf"\{{case\}}{SEPARATOR}?\d+$")


@dataclass(eq=False)
class Candidate:
    """The files that follow one pattern.

    Attributes:
        stem: The pattern without its extension.
        kind: As for :class:`File`.
        files: Each with the position of its image.
    """

    stem: str
    kind: str
    files: list[tuple[int, File]] = field(default_factory=list)

    @property
    def by_image(self) -> dict[int, File]:
        """Its files by the position of their image."""
        return dict(self.files)

    @property
    def pattern(self) -> Pattern:
        """With the extension that its files have."""
        return Pattern.of_files(self.stem, (file for _, file in self.files))

    def takes(self, file: File, images: Owners, only_for: int | None = None) -> bool:
        """Add a file if it is named in this way after one image, or after the image ``only_for``."""
        owner = images.of(file, self._of_any_extension)
        if owner is None or len(owner.positions) > 1 or only_for not in (None, owner.positions[0]):
            return False
        self.files.append((owner.positions[0], file))
        return True

    @cached_property
    def _of_any_extension(self) -> list[Pattern]:
        return [Pattern(self.stem, self.kind)]


def find_candidates(cases: Sequence[Case], files: Sequence[File]) -> list[Candidate]:
    """Sort the files by how they are named after an image, the commonest way first. The others are left out."""
    images = Owners(cases)
    found: dict[tuple[str, str], Candidate] = {}
    recent: list[Candidate] = []
    for file in files:
        if any(candidate.takes(file, images) for candidate in recent):
            continue
        if named := next(_patterns_of(file, images), None):
            stem, position = named
            candidate = found.setdefault((fold_case(stem), file.kind), Candidate(stem, file.kind))
            candidate.files.append((position, file))
            recent = sorted([candidate, *recent[:_RECENT]], key=lambda each: len(each.stem))

    kept: list[Candidate] = []
    for candidate in sorted(found.values(), key=lambda each: -len(each.files)):
        # In 1/1.png the folder looks like the case, until 1/2.png shows that it is not.
        candidate.files = [
            (position, file)
            for position, file in candidate.files
            if not any(commoner.takes(file, images, only_for=position) for commoner in kept[:_RECENT])
        ]
        # cell_1_2 is another picture than cell_1, unless most masks are numbered so.
        is_another_picture = _NUMBERED.search(candidate.stem) and 2 * len(candidate.files) <= max(len(cases), 2)
        if candidate.files and not is_another_picture:
            kept.append(candidate)
    return kept


def _patterns_of(file: File, images: Owners) -> Iterator[tuple[str, int]]:
    """The pattern of a file and the position of its image, for each case in its path, the likeliest first."""
    stem = file.stem
    for start, end in _cases_in(stem, images):
        value = stem[start:end]
        positions, fitting = images.with_case(value, near=stem), []
        for position in positions:
            before, has_all = escaped(stem[:start]), True
            for name, text in images.cases[position].fields.items():
                if name != CASE:
                    with_field = _with_field(before, name, text)
                    before, has_all = with_field or before, has_all and with_field is not None
            if has_all or len(images.with_case(value)) == 1:
                before = _with_field(before, CASE, value) or before
                fitting.append((f"{before}{{case}}{escaped(stem[end:])}", position))
        # Of a/1 and 1, the mask a/masks/1 is that of the image with more fields.
        for pattern, position in sorted(fitting, key=lambda each: (-each[0].count("{"), len(each[0]))):
            yield with_split_field(pattern), position


def _cases_in(stem: str, images: Owners) -> list[tuple[int, int]]:
    """Where a stem holds a case: best in the file's own name, then at the start of a name, then the longest."""
    cuts = [cut.start() for cut in BOUNDARY.finditer(stem)]
    name_start = stem.rfind("/") + 1

    def unlikeliness(span: tuple[int, int]) -> tuple[bool, bool, int]:
        start, end = span
        return end <= name_start, start > 0 and stem[start - 1] != "/", start - end

    return sorted(((a, b) for a in cuts for b in cuts if a < b and images.with_case(stem[a:b])), key=unlikeliness)


def _with_field(text: str, name: str, value: str) -> str | None:
    """Part of a pattern, with a field in place of its value wherever a folder or a name begins with that."""
    if name == SPLIT:  # It may be glued to another word, as in labelsTr and trainannot.
        before, after = r"(?<!\{)", r"(?=[^/{}]*/)"
    elif name == CASE and value.isdigit():
        before, after = "(?<![^/])", "(?=/)"
    else:
        before, after = "(?<![^/])", r"(?!\d)" if value[-1].isdigit() else "(?-i:(?![a-z]))"
    regex = before + re.escape(escaped(value)) + after
    replaced, count = re.subn(regex, f"{{{name}}}", text, count=int(name != CASE), flags=re.IGNORECASE)
    return replaced if count else None
