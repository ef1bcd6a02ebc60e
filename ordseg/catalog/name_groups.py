"""Finding in the names of the files which images show one patient."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ordseg.catalog.name_splits import split_named_by
from ordseg.errors import OrdsegError, short_list
from ordseg.files.pairing import SEPARATOR, Found, fold_case

_NO_LETTER_BEFORE = r"(?<![^\W\d_])"
_PATIENT = re.compile(
    rf"{_NO_LETTER_BEFORE}(?:patient|pat|pt|subject|subj|sub|participant|case|donor|animal|mouse|rat)"
    rf"(?:{SEPARATOR}?id)?{SEPARATOR}?[a-z]{{0,4}}\d+"
)
_PART_OF_ONE = re.compile(rf"{_NO_LETTER_BEFORE}(?:slice|frame|tile|patch|crop|aug){SEPARATOR}?\d+")

_FEWEST_GROUPS = 3  # Fewer cannot fill three splits.
_FEWEST_LIKELY_PATIENTS = 5  # Fewer may as well be diagnoses or sites.


def grouped_by_name(found: Found, must_be_sure: bool) -> Found:
    """Give the pairs the identifier that their names share as their group, if there is one, and say so in a note.

    It is a word such as ``patient`` with its number, or else the shortest beginning that tells some names apart.
    Where that may be no patient at all and ``must_be_sure``, the user has to choose.
    """
    names = [fold_case(pair.name) for pair in found.pairs]
    groups = [word[0] if (word := _PATIENT.search(name)) else "" for name in names]
    if not _are_shared(groups):
        groups = _shared_beginnings(names, [pair.split for pair in found.pairs])
        if must_be_sure and 0 < len(set(groups)) < _FEWEST_LIKELY_PATIENTS:
            raise OrdsegError(
                f"the images' names begin with {short_list(sorted(set(groups)))}. If each is a patient, whose images "
                "must stay in one split, set group_by to `name`. If they are kinds of image, set it to `given`"
            )
    if not groups:
        return found
    distinct = sorted(set(groups) - {""})
    note = (
        f"images stay together in {len(distinct)} groups by their names: {short_list(distinct)}; "
        "`group_by: given` switches that off"
    )
    pairs = [replace(pair, group=group or None) for pair, group in zip(found.pairs, groups, strict=True)]
    return Found(pairs, found.problems, [*found.notes, note])


def _shared_beginnings(names: Sequence[str], splits: Sequence[str | None]) -> list[str]:
    # In 01L and 01R the letter begins a new part, but not in a hash, where letters come anywhere.
    is_regular = len({re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name)) for name in names}) == 1
    part = r"[^\W\d_]*\d+|[^\W\d_]+" if is_regular else r"[^\W_]+"
    words = (re.findall(part, _PART_OF_ONE.sub(" ", name)) for name in names)
    parts = [[word for word in each if not split_named_by(word)] for each in words]
    for length in range(1, max(map(len, parts), default=0) + 1):
        beginnings = ["_".join(each[:length]) for each in parts]
        if len(set(beginnings)) >= _FEWEST_GROUPS:
            # Each split's folder may number its files anew, so train/1 and test/1 have nothing in common.
            groups = [f"{split}/{each}" if split else each for split, each in zip(splits, beginnings, strict=True)]
            return groups if _are_shared(groups) else []
    return []


def _are_shared(groups: Sequence[str]) -> bool:
    """Whether enough images have company that it is no accident of a stray copy."""
    return 4 * sum(count for group, count in Counter(groups).items() if group and count > 1) > len(groups)
