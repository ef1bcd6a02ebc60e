"""Looking up the image that a file is named after."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ordseg.catalog.layouts.cases import Case
from ordseg.catalog.layouts.patterns import CLASS, File, Pattern, key_of
from ordseg.files.pairing import fold_case

_ByKey = dict[tuple[str, ...], list[int]]


class Owner(NamedTuple):
    """The image of a mask.

    Attributes:
        positions: Its place among the cases. There are several if the mask's name cannot tell them apart.
        tag: The mask's class, or nothing if it holds them all.
        pattern: That which the mask fits.
    """

    positions: list[int]
    tag: str
    pattern: Pattern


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
            names, positions = self.by(pattern.fields)
            for fields in pattern.readings(file):
                if own := positions.get(key_of(fields, names)):
                    owners.append(Owner(own, fold_case(fields.get(CLASS, "")), pattern))
                    break
        return max(owners, key=lambda owner: len(self.cases[owner.positions[0]].name), default=None)

    def by(self, fields: tuple[str, ...]) -> tuple[tuple[str, ...], _ByKey]:
        """Those of ``fields`` that the images have too, and the images' positions by their values."""
        if fields not in self._by_fields:
            names, positions = tuple(name for name in fields if name in self._fields), defaultdict(list)
            for position, case in enumerate(self.cases):
                positions[key_of(case.fields, names)].append(position)
            self._by_fields[fields] = names, dict(positions)
        return self._by_fields[fields]
