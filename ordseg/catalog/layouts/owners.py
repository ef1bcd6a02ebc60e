"""Looking up the image that a file is named after."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ordseg.catalog.layouts.cases import Case
from ordseg.catalog.layouts.patterns import CASE, CLASS, SPLIT, File, Pattern, key_of
from ordseg.files.pairing import fold_case

_ByKey = dict[tuple[str, ...], list[int]]
_FEW = 8


class Owner(NamedTuple):
    """The image of a mask.

    Attributes:
        positions: Its place among the cases. There are several if the mask's name cannot tell them apart.
        tag: The mask's class, or nothing if it holds them all.
        pattern: That which the mask fits.
        split: What stands for ``{split}`` in that, if anything.
    """

    positions: list[int]
    tag: str
    pattern: Pattern
    split: str


class Owners:
    """A mask belongs to the image that has the same value in every field that both their patterns have."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        self._fields = {name for case in cases for name in case.fields}
        self._by_fields: dict[tuple[str, ...], tuple[tuple[str, ...], _ByKey]] = {}

    def of(self, file: File, patterns: Sequence[Pattern]) -> Owner | None:
        """The image of a mask. If ``a`` and ``a_flip`` could both be it, it is the one with the longer name."""
        owners = []
        for pattern in patterns:
            names, positions = self._by(pattern.fields)
            for fields in pattern.readings(file):
                if own := positions.get(key_of(fields, names)):
                    owners.append(Owner(own, fold_case(fields.get(CLASS, "")), pattern, fields.get(SPLIT, "")))
                    break
        return max(owners, key=lambda owner: len(self.cases[owner.positions[0]].name), default=None)

    def _by(self, fields: tuple[str, ...]) -> tuple[tuple[str, ...], _ByKey]:
        """Those of ``fields`` that the images have too, and the images' positions by their values."""
        if fields not in self._by_fields:
            names, positions = tuple(name for name in fields if name in self._fields), defaultdict(list)
            for position, case in enumerate(self.cases):
                positions[key_of(case.fields, names)].append(position)
            # Of images/a and test/images/a, masks/a belongs to the one that has no further field.
            surest = {
                key: [each for each in own if self.cases[each].fields.keys() <= set(names)] or own if own[1:] else own
                for key, own in positions.items()
            }
            self._by_fields[fields] = names, surest
        return self._by_fields[fields]

    def with_case(self, case: str, near: str | None = None) -> list[int]:
        """The images that have a case. Where those are many, only those in a folder that the path ``near`` has too."""
        positions = self._by_case.get(fold_case(case), [])
        if near is None or len(positions) <= _FEW:
            return positions
        folders = dict.fromkeys(fold_case(near).split("/")[:-1])
        found = (self._by_case_and_folder.get((fold_case(case), folder), []) for folder in folders)
        return min(filter(None, found), key=len, default=[])

    @cached_property
    def _by_case(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, case in enumerate(self.cases):
            positions[fold_case(case.fields.get(CASE, ""))].append(position)
        return positions

    @cached_property
    def _by_case_and_folder(self) -> dict[tuple[str, str], list[int]]:
        positions = defaultdict(list)
        for position, case in enumerate(self.cases):
            for folder in set(fold_case(case.name).split("/")[:-1]):
                positions[fold_case(case.fields.get(CASE, "")), folder].append(position)
        return positions
