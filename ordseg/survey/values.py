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
            self.solid.update(distinct[solid_values(index, len(codes))].tolist())
            same = np.concatenate([index[1:][index[1:] == index[:-1]], index[:, 1:][index[:, 1:] == index[:, :-1]]])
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
    blended = sum(code >= LARGEST_INDEX and code not in painted for code in pixels) > 4
    indices = [] if blended else [code for code in painted if 0 < code < MIN_SPACING]
    ignored = [code for code in pixels if code < 0] if ignore is None else list(ignore)

    def beside_indices(code: int) -> int:
        return len({path for index in indices for path in tally.holding(code, index)})

    if indices and (apart := [code for code in painted if code >= LARGEST_INDEX and tally.holding(code)]):
        if not any(map(beside_indices, apart)) and tally.holding(indices[0]):
            raise _two_kinds(tally, indices[0], apart[0])
        # Beside 1, 2, 3 and no 0, a mostly white mask has a white background.
        if ignore is None and (0 in pixels or pixels.most_common(1)[0][0] not in USUAL_IGNORE):
            ignored += [c for c in apart if c in USUAL_IGNORE and 2 * beside_indices(c) > len(tally.holding(c))]
    elif indices and ignore is None:
        ignored += [code for code in USUAL_IGNORE if code in pixels and code not in painted]  # too rare to be a class

    codes = sorted(set(pixels) - set(ignored))
    if indices and len(codes) > 1 and codes[-1] < LARGEST_INDEX:
        found = FoundValues([[code] for code in codes], ignored, [])
    else:
        found = FoundValues([], ignored, [])
        _add_thin_lines(found, tally, _add_patches(found, tally, codes))
        _check_not_saved_twice(tally, [first for first, *_ in found.classes])
    for first, *merged in found.classes:
        if merged:
            listed = ", ".join(str(format_code(code)) for code in merged[:5])
            found.notes.append(f"{listed} is taken for drift of {format_code(first)}; if it is a class, give --order")
        if pixels[first] < 1e-4 * pixels.total() or (len(tally.holding(first)) == 1 < len(tally.holding()) // 4):
            found.notes.append(f"the value {format_code(first)} is very rare; if it is a slip, --ignore it")
    found.classes.sort()
    return found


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
