"""Finding in the names of the files which images show one patient."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ordseg.catalog.folder_words import SEPARATOR
from ordseg.catalog.name_splits import split_named_by
from ordseg.catalog.patient_words import FEWEST_LIKELY_PATIENTS, PATIENT_WORDS, identifier
from ordseg.errors import OrdsegError, short_list
from ordseg.files.pairing import Found, fold_case

_NO_LETTER_BEFORE = r"(?<![^\W\d_])"
_PATIENT = re.compile(
    rf"{_NO_LETTER_BEFORE}(?:{'|'.join(PATIENT_WORDS)})(?:{SEPARATOR}?id)?(?:{SEPARATOR}[a-z]{{0,4}})?\d+"
)
_VIEW = re.compile(
    rf"{_NO_LETTER_BEFORE}(?:(?:slice|frame|tile|patch|crop|aug){SEPARATOR}?\d+|(?:left|right|od|os)(?![^\W\d_]))"
)
_DATE = re.compile(r"(19|20)\d\d_?[01]\d")
_INITIAL = re.compile(r"(id|[^\W\d_])\d")
_CODE = re.compile(r"(?!img|image)[^\W\d_]+\d+")

_FEWEST_GROUPS = 3  # Fewer cannot fill three splits.
_STRAY_COPIES = 0.1  # Up to this share of the images, company is taken for an accident, as in "a" and "a (1)".


def grouped_by_name(found: Found, guesses: bool, must_be_sure: bool) -> Found:
    """Give the pairs the identifier that their names share as their group, if there is one, and say so in a note.

    Args:
        found: Pairs without groups.
        guesses: Where no word such as ``patient`` has a number, take another part of the names that images share.
        must_be_sure: Have the user choose where that part takes so few values that it may be no patient at all.
    """
    names = [fold_case(pair.name) for pair in found.pairs]
    groups = _spelt_alike([word[0] if (word := _PATIENT.search(name)) else "" for name in names])
    guessed = _shared_part(names, [pair.split for pair in found.pairs]) if guesses else []
    if _in_company(groups) and 2 * groups.count("") <= len(groups):
        groups = [own or other for own, other in zip(groups, guessed or groups, strict=True)]  # case01 and control01
    else:
        groups = guessed
        if must_be_sure and 0 < len(set(groups)) < FEWEST_LIKELY_PATIENTS:
            raise OrdsegError(
                f"the images' names begin with {short_list(sorted(set(groups)))}. If each is a patient, whose images "
                "must stay in one split, set group_by to `name`. If they are kinds of image, set it to `given`. "
                "If another part of the path is the patient, write {group} for it in `images`"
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


def _shared_part(names: Sequence[str], splits: Sequence[str | None]) -> list[str]:
    """The shortest beginning that several groups of images share, or a code such as P017 if that is likelier."""
    parts = _parts_of(names)
    lengths = range(1, max(map(len, parts), default=0) + 1)
    beginnings = ((length, ["_".join(each[:length]) for each in parts]) for length in lengths)
    length, beginning = next((each for each in beginnings if _count_shared(each[1]) >= _FEWEST_GROUPS), (0, []))
    codes = {
        place: list(column)
        for place, column in enumerate(zip(*parts, strict=False))
        if all(map(_CODE.fullmatch, column)) and len(set(column)) >= FEWEST_LIKELY_PATIENTS
    }
    is_doubtful = len(set(beginning)) < FEWEST_LIKELY_PATIENTS or all(map(_DATE.match, beginning))
    # After a doubtful beginning, P017 is the patient, but cell3 is a part of one.
    likelier = [code for place, code in codes.items() if place < length or (is_doubtful and _INITIAL.match(code[0]))]
    candidates = [*likelier, beginning, *codes.values()]
    for candidate in filter(None, candidates):
        # Each split's folder may number its files anew, so train/1 and test/1 have nothing in common.
        groups = [
            f"{split}/{each}" if split else each for split, each in zip(splits, _spelt_alike(candidate), strict=True)
        ]
        if _in_company(groups) > _STRAY_COPIES * len(groups):
            return groups
    return []


def _parts_of(names: Sequence[str]) -> list[list[str]]:
    """The words and numbers of each name, but for those that name a split or one view of a patient."""
    # In 01L and 01R the letter begins a new part, but not in a hash, where letters come anywhere.
    is_regular = len({re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name)) for name in names}) == 1
    part = r"[^\W\d_]*\d+|[^\W\d_]+" if is_regular else r"[^\W_]+"
    return [[word for word in re.findall(part, _VIEW.sub(" ", name)) if not split_named_by(word)] for name in names]


def _in_company(groups: Sequence[str]) -> int:
    """How many images share their group with another."""
    return sum(count for group, count in Counter(groups).items() if group and count > 1)


def _count_shared(groups: Sequence[str]) -> int:
    return sum(count > 1 for count in Counter(groups).values())


def _spelt_alike(groups: Sequence[str]) -> list[str]:
    spelling: dict[str, str] = {}
    return [spelling.setdefault(identifier(group), group) for group in groups]
