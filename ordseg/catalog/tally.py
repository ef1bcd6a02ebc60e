"""How each value occurs in a set's masks."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.files.masks import PATCH, Codes, Mask, solid_values

_MOST_VALUES = 5000
_NEIGHBOURS = (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])


@dataclass
class Tally:
    """The counts from which the classes are found.

    Attributes:
        pixels: Of each value.
        exact: The values of the masks that are as they were painted.
        solid: The values that fill a patch somewhere.
        painted: Those that fill a patch in an exact mask. They are certainly no drift.
        adjacent: For the values that fill none, the pairs of neighbours that both have the value.
        kinds: The lossless masks, by the values that they hold more than a few pixels of.
    """

    pixels: Counter[int] = field(default_factory=Counter)
    exact: set[int] = field(default_factory=set)
    solid: set[int] = field(default_factory=set)
    painted: set[int] = field(default_factory=set)
    adjacent: Counter[int] = field(default_factory=Counter)
    kinds: dict[frozenset[int], list[Path]] = field(default_factory=lambda: defaultdict(list))

    def holding(self, *codes: int) -> list[Path]:
        """The lossless masks that hold all these values."""
        return [path for kind, paths in self.kinds.items() if kind.issuperset(codes) for path in paths]

    def forget(self, code: int) -> None:
        """Count as if no mask had held a value."""
        del self.pixels[code]
        for codes in (self.exact, self.solid, self.painted):
            codes.discard(code)
        for kind in [kind for kind in self.kinds if code in kind]:
            self.kinds[kind - {code}] += self.kinds.pop(kind)

    def add(self, mask: Mask, values: Codes) -> None:
        """Count one mask, whose runs are ``values``."""
        distinct, run_index = np.unique(values, return_inverse=True)
        if len(distinct) > _MOST_VALUES:
            raise OrdsegError(
                f"{mask.path}: it has {len(distinct):,} values, so it is a picture, or it numbers each object"
            )
        counts = np.bincount(run_index, mask.lengths).astype(np.int64)
        codes = distinct.tolist()
        self.pixels.update(dict(zip(codes, counts.tolist(), strict=True)))
        if not (self.solid if mask.lossy else self.painted).issuperset(codes):
            index = mask.paint(run_index.astype(np.int16))
            is_solid = solid_values(index, len(codes))
            self.solid.update(distinct[is_solid].tolist())
            if mask.is_exact(is_solid):
                self.exact.update(codes)
                self.painted.update(distinct[is_solid].tolist())
            is_thin = mask.paint(~is_solid[run_index])
            same = np.concatenate([index[a][is_thin[a] & (index[a] == index[b])] for a, b in _NEIGHBOURS])
            self.adjacent.update(dict(zip(codes, np.bincount(same, minlength=len(codes)).tolist(), strict=True)))
        if not mask.lossy:
            self.kinds[frozenset(distinct[counts >= PATCH**2].tolist())].append(mask.path)
