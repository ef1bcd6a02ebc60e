"""Choosing the column of an index that says which images belong together."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from ordseg.catalog.patient_words import FEWEST_LIKELY_PATIENTS, PATIENT_WORDS, RECORDING_WORDS
from ordseg.errors import OrdsegError, short_list

AUTO, BY_NAME, GIVEN = "auto", "name", "given"
"""The values of ``group_by`` that are no column."""

_ID = "(?:id|uid|no|nr|num|number|code|key)"
_WORD = "|".join(["group", *PATIENT_WORDS, *RECORDING_WORDS])
_GROUP = re.compile(rf"(?:{_WORD})s?(?:{_ID}|name)?|pid|mrn|(?:study|series)(?:instance)?{_ID}")

Columns = Mapping[str, Sequence[str]]
"""The cells of the images in use, by the column's name."""


class GroupColumn(NamedTuple):
    """The column that holds the groups, if any, and what the user should know about that choice."""

    name: str | None
    notes: list[str]


def choose_group_column(columns: Columns, group_by: str) -> GroupColumn:
    """The column that ``group_by`` names, or else the one that is named like a patient. In doubt, an error."""
    if group_by not in (AUTO, BY_NAME, GIVEN):
        if group_by.casefold() not in columns:
            raise OrdsegError(f"group_by={group_by!r} is none of its columns, {short_list(columns)}")
        return GroupColumn(group_by.casefold(), [])
    if group_by == BY_NAME:
        return GroupColumn(None, [])

    filled = {name: cells for name, cells in columns.items() if any(cells) and name not in ("stem", "split")}
    if candidates := [name for name in filled if _GROUP.fullmatch(re.sub(r"[\W_]", "", name))]:
        chosen = _holding_all_others(candidates, filled)
        stated = f"images stay together in {len(set(filled[chosen]))} groups by the index's column {chosen!r}"
        return GroupColumn(chosen, [] if candidates == ["group"] else [stated])

    repeating = [name for name, cells in filled.items() if _could_be_patients(cells)] if group_by == AUTO else []
    if identifiers := [name for name in repeating if re.search(rf"{_ID}\W*$", name)]:
        raise OrdsegError(
            f"its column {identifiers[0]!r} could hold patients, whose images must stay in one split. "
            "If so, set group_by to that column, and if not, to `given`"
        )
    unused = f"the index's columns {short_list(repeating)} are no groups; if one holds patients, name it in group_by"
    return GroupColumn(None, [unused] if repeating else [])


def _could_be_patients(cells: Sequence[str]) -> bool:
    counts = Counter(filter(None, cells))
    return len(counts) >= FEWEST_LIKELY_PATIENTS and max(counts.values()) > 1


def _holding_all_others(candidates: Sequence[str], columns: Columns) -> str:
    """The column that divides none of the others' groups, as a patient holds all of their videos."""
    dividing = set()
    for name, other in product(candidates, repeat=2):
        owner: dict[str, str] = {}
        cells = zip(columns[name], columns[other], strict=True)
        if any(owner.setdefault(inner, outer) != outer for outer, inner in cells if inner and outer):
            dividing.add(name)
    if widest := [name for name in candidates if name not in dividing]:
        return widest[0]
    raise OrdsegError(f"its columns {short_list(candidates)} could each be the group; name one in group_by")
