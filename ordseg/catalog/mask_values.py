"""Finding the classes among the values that the masks hold."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.files.codes import MIN_SPACING, PATCH, solid_values
from ordseg.files.masks import COLOUR, Codes, Mask, distances, format_code
from ordseg.order import MAX_CLASSES

_DRIFT = 8
LARGEST_INDEX = 64
USUAL_IGNORE = (255, 65535)
_LINE = 0.55  # Equal neighbours per pixel: a drawn line has more, and scattered blends have fewer.
_MOST_VALUES = 5000
_NEIGHBOURS = (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])


@dataclass
class Tally:
    """How each value occurs in a set's masks."""

    pixels: Counter[int] = field(default_factory=Counter)
    solid: set[int] = field(default_factory=set)
    """Values that fill a patch somewhere."""
    adjacent: Counter[int] = field(default_factory=Counter)
    """For the others, the pairs of neighbours that both have the value."""
    kinds: dict[frozenset[int], list[Path]] = field(default_factory=lambda: defaultdict(list))
    """The lossless masks, by the values that they hold more than a few pixels of."""

    def holding(self, *codes: int) -> list[Path]:
        """The lossless masks that hold all these values."""
        return [path for kind, paths in self.kinds.items() if kind.issuperset(codes) for path in paths]

    def add(self, mask: Mask, values: Codes) -> None:
        """Count one mask, whose runs are ``values``."""
        distinct, run_index = np.unique(values, return_inverse=True)
        if len(distinct) > _MOST_VALUES:
            raise OrdsegError(f"{mask.path}: it has {len(distinct):,} values, so it is a picture and no mask")
        counts = np.bincount(run_index, mask.lengths).astype(np.int64)
        codes = distinct.tolist()
        self.pixels.update(dict(zip(codes, counts.tolist(), strict=True)))
        if not self.solid.issuperset(codes):
            index = mask.paint(run_index.astype(np.int16))
            is_solid = solid_values(index, len(codes))
            self.solid.update(distinct[is_solid].tolist())
            is_thin = mask.paint(~is_solid[run_index])
            same = np.concatenate([index[a][is_thin[a] & (index[a] == index[b])] for a, b in _NEIGHBOURS])
            self.adjacent.update(dict(zip(codes, np.bincount(same, minlength=len(codes)).tolist(), strict=True)))
        if not mask.lossy:
            self.kinds[frozenset(distinct[counts >= PATCH**2].tolist())].append(mask.path)


@dataclass
class FoundValues:
    """Each class's values, commonest first; the values to ignore; and what the user should know."""

    classes: list[list[int]]
    ignore: list[int]
    notes: list[str]


def find_classes(tally: Tally, ignore: Collection[int] | None = None) -> FoundValues:
    """Tell classes from drift, blends, strays and the ignore value. ``ignore`` overrules the last."""
    pixels = Counter({code: count for code, count in tally.pixels.items() if code not in (ignore or ())})
    painted = sorted(code for code in pixels if code in tally.solid or pixels[code] > 1e-3 * pixels.total())
    indices = _indices_among(pixels, painted)
    # Values that are too large to be indices, in a set that has indices: an ignore value, or another kind of mask.
    large = [code for code in painted if code >= LARGEST_INDEX and tally.holding(code)] if indices else []
    if large and tally.holding(indices[0]) and not any(_masks_sharing(tally, code, indices) for code in large):
        raise _two_kinds(tally, indices[0], large[0])
    ignored = _guess_ignored(tally, painted, indices, large) if ignore is None else list(ignore)

    codes = sorted(set(pixels) - set(ignored))
    if indices and len(codes) > 1 and codes[-1] < LARGEST_INDEX:
        found = FoundValues([[code] for code in codes], ignored, [])
    else:
        found = FoundValues([], ignored, [])
        thin = _add_patches(found, tally, codes)
        _add_thin_lines(found, tally, thin)
        _check_not_saved_twice(tally, [first for first, *_ in found.classes])
    found.notes += _doubts(found.classes, tally, pixels.total())
    found.classes.sort()
    return found


def _indices_among(pixels: Counter[int], painted: list[int]) -> list[int]:
    """The small values that were painted on purpose. In smoothly resized masks, small values are only blends."""
    scattered = sum(code >= LARGEST_INDEX and code not in painted for code in pixels)
    return [] if scattered > 4 else [code for code in painted if 0 < code < MIN_SPACING]


def _masks_sharing(tally: Tally, code: int, indices: list[int]) -> int:
    """How many masks hold ``code`` beside any of ``indices``."""
    return len({path for index in indices for path in tally.holding(code, index)})


def _guess_ignored(tally: Tally, painted: list[int], indices: list[int], large: list[int]) -> list[int]:
    """Negative values, and 255 or 65535 where it stands among indices."""
    negative = [code for code in tally.pixels if code < 0]
    if not indices:
        return negative
    if not large:
        too_rare_for_a_class = [code for code in USUAL_IGNORE if code in tally.pixels and code not in painted]
        return negative + too_rare_for_a_class
    white_background = 0 not in tally.pixels and tally.pixels.most_common(1)[0][0] in USUAL_IGNORE
    if white_background:
        return negative
    usual = [code for code in large if code in USUAL_IGNORE]
    return negative + [code for code in usual if 2 * _masks_sharing(tally, code, indices) > len(tally.holding(code))]


def _doubts(classes: list[list[int]], tally: Tally, total_pixels: int) -> list[str]:
    """A note for each merged value and each very rare class."""
    notes = []
    for first, *merged in classes:
        if merged:
            listed = ", ".join(str(format_code(code)) for code in merged[:5])
            notes.append(f"{listed} is taken for drift of {format_code(first)}; if it is a class, give --order")
        in_one_of_many = len(tally.holding(first)) == 1 < len(tally.holding()) // 4
        if tally.pixels[first] < 1e-4 * total_pixels or in_one_of_many:
            notes.append(f"the value {format_code(first)} is very rare; if it is a slip, --ignore it")
    return notes


def _check_not_saved_twice(tally: Tally, classes: list[int]) -> None:
    """Raise if some masks have their classes in colour, and the others as many in grey."""
    colours = [code for code in classes if code >= COLOUR and tally.holding(code)]
    greys = [code for code in classes if 0 < code < 255 and tally.holding(code)]
    apart = [grey for grey in greys if not any(tally.holding(grey, colour) for colour in colours)]
    if 0 < len(colours) <= len(apart):
        raise _two_kinds(tally, apart[0], colours[0])


def _two_kinds(tally: Tally, one: int, other: int) -> OrdsegError:
    return OrdsegError(
        f"the masks are of two kinds: {tally.holding(one)[0]} holds {one}, and "
        f"{tally.holding(other)[0]} holds {format_code(other)}; export them alike, "
        f"or say what they mean, as with --order 0 {one}+{format_code(other)}"
    )


def _add_patches(found: FoundValues, tally: Tally, codes: list[int]) -> list[int]:
    """Add the values that fill patches, each with its drift. Returns the values that are near none of them."""
    groups, thin = found.classes, []
    # Solid values first, so that a thin one is only ever drift of a solid one.
    for code in sorted(codes, key=lambda code: (code not in tally.solid, -tally.pixels[code])):
        apart = distances(np.array([code]), np.array([group[0] for group in groups], dtype=np.int64))[0]
        if len(apart) and apart.min() <= _DRIFT:
            groups[int(apart.argmin())] += [code] if code in tally.solid else []
        elif code in tally.solid:
            groups.append([code])
        else:
            thin.append(code)
        if len(groups) > MAX_CLASSES:
            raise OrdsegError(f"the masks have over {MAX_CLASSES} values; are they instance masks, or pictures?")

    for group in list(groups):
        # Drift differs from file to file. Values that keep meeting in one file are classes, but for 127 and 128.
        regulars = [c for c in group[1:] if 2 * len(tally.holding(group[0], c)) > max(len(tally.holding()) / 2, 2)]
        if regulars and not (set(group) == {127, 128} and len(groups) > 1):
            groups.remove(group)
            groups += [[code] for code in group]
    return thin


def _add_thin_lines(found: FoundValues, tally: Tally, thin: list[int]) -> None:
    """Add the values that draw long lines, unless scattered values show that the masks were blended."""
    pixels = tally.pixels
    lines = [
        c
        for c in thin
        if tally.adjacent[c] >= _LINE * pixels[c] and tally.holding(c) and pixels[c] > 5e-4 * pixels.total()
    ]
    if sum(pixels[code] for code in thin if code not in lines) < 0.2 * sum(pixels[code] for code in lines):
        found.classes += [[code] for code in lines]
        listed = ", ".join(str(format_code(code)) for code in lines)
        found.notes.append(f"the value {listed} only forms thin lines; it is taken for a class, so --ignore a blend")


def name_of(code: int) -> str:
    """A name for a class that has only a value."""
    return f"colour_{str(format_code(code))[1:]}" if code >= COLOUR else f"class_{code}"
