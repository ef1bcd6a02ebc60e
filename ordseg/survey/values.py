"""Finding the classes among the values that the masks hold."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.files.codes import MIN_SPACING, solid_values
from ordseg.files.masks import COLOUR, Codes, Mask, distances, format_code
from ordseg.order import MAX_CLASSES

_DRIFT = 8
_LARGEST_INDEX = 64
_USUAL_IGNORE = (255, 65535)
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
    together: set[tuple[int, int]] = field(default_factory=set)
    """Close values that both cover a good part of one lossless mask, and so are no drift."""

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
        if mask.path.suffix.lower() not in (".jpg", ".jpeg", ".webp"):
            self.together.update(combinations(distinct[counts > 0.02 * counts.sum()].tolist(), 2))


@dataclass
class FoundValues:
    """Each class's values, commonest first; the values to ignore; and what the user should know."""

    classes: list[list[int]]
    ignore: list[int]
    notes: list[str]


def find_classes(tally: Tally, ignore: Collection[int] | None = None) -> FoundValues:
    """Tell classes from drift, blends, strays and the ignore value. ``ignore`` overrules the last."""
    pixels = Counter({code: count for code, count in tally.pixels.items() if code not in (ignore or ())})
    outliers = [code for code in pixels if code in _USUAL_IGNORE or code < 0]
    rest = sorted(set(pixels) - set(outliers))
    painted = [code for code in rest if code in tally.solid or pixels[code] > 1e-3 * pixels.total()]
    if len(painted) >= 2 and rest[-1] < _LARGEST_INDEX and painted[1] - painted[0] < MIN_SPACING:
        ignored = outliers if ignore is None else list(ignore)
        return FoundValues([[code] for code in sorted(pixels) if code not in ignored], ignored, [])

    ignored = [code for code in pixels if code < 0] if ignore is None else list(ignore)
    groups: list[list[int]] = []
    thin = []
    # Solid values first, so that a thin one is only ever drift of a solid one.
    for code in sorted(set(pixels) - set(ignored), key=lambda code: (code not in tally.solid, -pixels[code])):
        leaders = np.array([group[0] for group in groups], dtype=np.int64)
        apart = distances(np.array([code]), leaders)[0]
        if len(apart) and apart.min() <= _DRIFT:
            groups[int(apart.argmin())] += [code] if code in tally.solid else []
        elif code in tally.solid:
            groups.append([code])
        else:
            thin.append(code)
        if len(groups) > MAX_CLASSES:
            raise OrdsegError(f"the masks have over {MAX_CLASSES} values; are they instance masks, or pictures?")
    # A mask may hold both 127 and 128 for one class, but 100, 101 and 102 side by side are classes.
    companions = (
        sum((min(first, code), max(first, code)) in tally.together for code in rest) for first, *rest in groups
    )
    if max(companions, default=0) >= min(len(groups), 2):
        groups = [[code] for group in groups for code in group]

    lines = [
        code for code in thin if tally.adjacent[code] >= _LINE * pixels[code] and pixels[code] > 5e-4 * pixels.total()
    ]
    scattered = sum(pixels[code] for code in thin if code not in lines)
    notes = []
    if lines and scattered < 0.2 * sum(pixels[code] for code in lines):
        groups += [[code] for code in lines]
        listed = ", ".join(str(format_code(code)) for code in lines)
        notes.append(
            f"the value {listed} only forms thin lines; it is taken for a class, so --ignore it if it is a blend"
        )
    return FoundValues(sorted(groups), ignored, notes)


def name_of(code: int) -> str:
    """A name for a class that has only a value."""
    return f"colour_{str(format_code(code))[1:]}" if code >= COLOUR else f"class_{code}"
