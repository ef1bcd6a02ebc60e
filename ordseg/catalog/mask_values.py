"""Finding the classes among the values that the masks hold."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from ordseg.catalog.tally import Tally
from ordseg.errors import OrdsegError
from ordseg.files.codes import HALVES, MIN_SPACING, WHITES
from ordseg.files.masks import COLOUR, distances, format_code, parse_code
from ordseg.order import MAX_CLASSES

_VOID_OF_VOC = parse_code("#e0e0c0")
_WELL_BELOW_WHITE = 0.8
_MANY_IDS, _LARGE_ID = 8, 64
_DRIFT = 8
_LINE = 0.55  # Equal neighbours per pixel: a drawn line has more, and scattered blends have fewer.
_NOTICEABLE, _NOTICEABLE_LINE, _VERY_RARE = 1e-3, 5e-4, 1e-4  # shares of all pixels


@dataclass
class FoundValues:
    """Each class's values, commonest first; the values to ignore; and what the user should know."""

    classes: list[list[int]]
    ignore: list[int]
    notes: list[str]


def find_classes(tally: Tally, ignore: Collection[int] | None = None) -> FoundValues:
    """Tell classes from drift, blends, strays and the ignore value. ``ignore`` overrules the last."""
    total = tally.pixels.total()
    meant = tally.painted | {code for code in tally.exact if tally.pixels[code] > _NOTICEABLE * total}
    meant = {code for code in meant if code >= 0 and code not in (ignore or ())}
    ignored = list(ignore) if ignore is not None else _guess_ignored(tally, meant)
    found = FoundValues([], ignored, [])
    codes = sorted(tally.pixels.keys() - ignored)
    if are_ids(meant - set(ignored)) or max(codes, default=0) < MIN_SPACING:
        found.classes = [[code] for code in codes if code in tally.exact | tally.solid]
    else:
        _add_thin_lines(found, tally, _add_patches(found, tally, codes))
    if len(found.classes) > MAX_CLASSES:
        raise OrdsegError(
            f"the masks have over {MAX_CLASSES} values; do they number each object, or are they pictures?"
        )
    _check_not_saved_twice(tally, [first for first, *_ in found.classes])
    _check_not_rounded_twice(tally, [first for first, *_ in found.classes])
    found.notes += _doubts(found.classes, tally)
    found.classes.sort()
    return found


def usually_ignored(present: Iterable[int], classes: Collection[int]) -> list[int]:
    """Those of the ``present`` values that mean "unlabelled" by custom, beside classes that are known."""

    def is_void(code: int) -> bool:
        return code == _VOID_OF_VOC or (code in WHITES and max(classes) < _WELL_BELOW_WHITE * code)

    return [code for code in present if code not in classes and (code < 0 or is_void(code))]


def are_ids(codes: Collection[int]) -> bool:
    """Whether values lie too close together to have been chosen for the eye, as indices and a legend's codes do."""
    values = np.array(sorted(set(codes) - {max(HALVES)} if set(codes) >= HALVES else codes), dtype=np.int64)
    is_small = (values > 0) & (values < MIN_SPACING)
    return bool(is_small.any() or np.count_nonzero(distances(values, values) < MIN_SPACING) > len(values))


def _guess_ignored(tally: Tally, meant: set[int]) -> list[int]:
    """Negative values, VOC's void colour, and white where it stands among ids."""
    others = meant - {*WHITES, _VOID_OF_VOC}
    usual = usually_ignored(tally.pixels, others or [0])
    whites = [code for code in usual if code in WHITES and are_ids(others)]
    return [code for code in usual if code not in WHITES] + [
        code for code in whites if _is_unlabelled(tally, code, others)
    ]


def _is_unlabelled(tally: Tally, white: int, ids: set[int]) -> bool:
    """Whether white stands for unlabelled pixels among ids, and is neither the background nor another export."""
    beside = [kind - {white} for kind, paths in tally.kinds.items() if white in kind and len(kind) > 1 for _ in paths]
    if not beside:  # It is rare, or it fills whole masks.
        return True
    drawn = sorted(code for code in ids if code and tally.holding(code))
    lowest = [code for code in drawn if code < MIN_SPACING] or drawn
    if lowest and all(kind.isdisjoint(lowest) for kind in beside):
        raise _two_kinds(tally, lowest[0], white)
    if 0 in ids and len(ids) < _MANY_IDS and min(drawn, default=0) >= _LARGE_ID:
        raise OrdsegError(
            f"beside {', '.join(map(str, sorted(ids)))}, the value {white} may be a class or may mark unlabelled "
            f"pixels; pass --ignore none for the first, or --ignore {white} for the second"
        )
    is_background = 0 not in ids and tally.pixels[white] > sum(tally.pixels[code] for code in ids)
    return not is_background


def _doubts(classes: list[list[int]], tally: Tally) -> list[str]:
    """A note for each merged value and each very rare class."""
    notes = []
    for first, *merged in classes:
        if merged:
            listed = ", ".join(str(format_code(code)) for code in merged[:5])
            notes.append(f"{listed} is taken for drift of {format_code(first)}; if it is a class, give --order")
        in_one_of_many = len(tally.holding(first)) == 1 < len(tally.holding()) // 4
        if tally.pixels[first] < _VERY_RARE * tally.pixels.total() or in_one_of_many:
            example = f", as in {tally.holding(first)[0]}" if tally.holding(first) else ""
            notes.append(f"the value {format_code(first)} is very rare{example}; check that it is no slip")
    return notes


def _check_not_saved_twice(tally: Tally, classes: list[int]) -> None:
    """Raise if some masks have their classes in colour, in grey or as indices, and the others in another way."""
    forms = (
        [code for code in classes if 0 < code < MIN_SPACING],
        [code for code in classes if MIN_SPACING <= code < COLOUR and code not in WHITES],
        [code for code in classes if code >= COLOUR],
    )
    indices, greys, colours = ([code for code in form if tally.holding(code)] for form in forms)
    bright = [*greys, *(code for code in WHITES if code in classes and tally.holding(code))]
    # Large ids may keep to masks of their own too, but they do not reach up to white.
    for ones, others in (([*indices, *greys], colours), (indices, bright if len(bright) > len(greys) else [])):
        apart = [one for one in ones if not any(tally.holding(one, other) for other in others)]
        if 0 < len(others) <= len(apart):
            raise _two_kinds(tally, apart[0], others[0])


def _check_not_rounded_twice(tally: Tally, classes: list[int]) -> None:
    """Raise if greys that reach up to white, or colours, have near twins that never share a mask with them."""
    if not any(code >= COLOUR or 0 <= 255 - code <= _DRIFT for code in classes):
        return
    for one, other in np.argwhere(np.triu(distances(np.array(classes), np.array(classes)) <= _DRIFT, 1)).tolist():
        one, other = classes[one], classes[other]
        is_index = min(one, other) > 0 and max(one, other) < MIN_SPACING
        if not is_index and tally.holding(one) and tally.holding(other) and not tally.holding(one, other):
            raise OrdsegError(
                f"{tally.holding(one)[0]} holds {format_code(one)} and {tally.holding(other)[0]} holds "
                f"{format_code(other)}, which are nearly equal and never share a mask. They may be one class that was "
                "exported in two ways, or two classes; say which with --order, where a + joins values"
            )


def _two_kinds(tally: Tally, one: int, other: int) -> OrdsegError:
    return OrdsegError(
        f"the masks are of two kinds: {tally.holding(one)[0]} holds {one}, and {tally.holding(other)[0]} holds "
        f"{format_code(other)}; export them alike, or declare what each value means"
    )


def _add_patches(found: FoundValues, tally: Tally, codes: list[int]) -> list[int]:
    """Add the values that fill patches, each with its drift. Returns the values that are near none of them."""
    groups, thin = found.classes, []
    # The surest values first, so that the others are only ever drift of those.
    for code in sorted(
        codes, key=lambda code: (code not in tally.painted, code not in tally.solid, -tally.pixels[code])
    ):
        apart = distances(np.array([code]), np.array([group[0] for group in groups], dtype=np.int64))[0]
        if len(apart) and apart.min() <= _DRIFT:
            groups[int(apart.argmin())] += [code] if code in tally.solid else []
        elif code in tally.solid:
            groups.append([code])
        else:
            thin.append(code)
        if len(groups) > MAX_CLASSES:
            break
    return thin


def _add_thin_lines(found: FoundValues, tally: Tally, thin: list[int]) -> None:
    """Add the values that draw long lines, unless scattered values show that the masks were blended."""
    pixels = tally.pixels
    lines = [
        c
        for c in thin
        if tally.adjacent[c] >= _LINE * pixels[c] and tally.holding(c) and pixels[c] > _NOTICEABLE_LINE * pixels.total()
    ]
    if sum(pixels[code] for code in thin if code not in lines) < 0.2 * sum(pixels[code] for code in lines):
        found.classes += [[code] for code in lines]
        listed = ", ".join(str(format_code(code)) for code in lines)
        found.notes.append(f"the value {listed} only forms thin lines; check that it is a class, and no blend")


def name_of(code: int) -> str:
    """A name for a class that has only a value."""
    return f"colour_{str(format_code(code))[1:]}" if code >= COLOUR else f"class_{code}"
