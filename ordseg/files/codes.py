"""Which mask value stands for which class, in both directions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.files.masks import (
    COLOUR,
    NO_VALUE,
    PATCH,
    Codes,
    Mask,
    coordinates,
    distances,
    format_code,
    parse_code,
    solid_values,
)
from ordseg.files.raster import Palette
from ordseg.order import IGNORE
from ordseg.sample import Labels

Value = int | str | list[int | str]
"""A mask value, a colour, or several of them that are merged into one class."""

MIN_SPACING = 16
"""Codes that lie closer than this are indices, and must match exactly."""

WHITES = (255, 65535)
HALVES = frozenset({127, 128})
"""Programs round half of 255 either way, so these two may stand for each other."""

MAX_STRAY_SHARE = 0.1


class MaskLabels(NamedTuple):
    """The labels that a mask file stands for.

    Attributes:
        labels: Each pixel's class.
        unclear: How many pixels had a value between those of the classes.
        palette: That of the file, if predictions can be written in it.
    """

    labels: Labels
    unclear: int = 0
    palette: Palette | None = None


@dataclass(frozen=True)
class LabelCodes:
    """Which mask values stand for each class, and which are ignored. Build one with :meth:`parse`.

    Args:
        classes: The codes of each class, in the order of the labels. Predictions are written in the first.
        ignore: The codes to ignore.

    Example:
        >>> LabelCodes.parse([0, [127, 128], "#ff0000"], ignore=9).to_dict()
        {'classes': [[0], [127, 128], ['#ff0000']], 'ignore': [9]}
    """

    classes: tuple[tuple[int, ...], ...]
    ignore: tuple[int, ...] = ()

    @classmethod
    def parse(cls, classes: Iterable[Value], ignore: Value | None = None) -> Self:
        """The codes of values as a config writes them.

        Args:
            classes: For each class a number, a colour, or a list of those to merge.
            ignore: The values to ignore. One that a class claims is never ignored.

        Returns:
            The codes.
        """
        groups = tuple(_parse(value) for value in classes)
        claimed = [code for group in groups for code in group]
        if repeated := [code for code in claimed if claimed.count(code) > 1]:
            raise OrdsegError(
                f"classes lists the mask value {format_code(repeated[0])} twice; a list merges several "
                'values, and a colour is written "#rrggbb" or "rgb(r, g, b)"'
            )
        if not all(group and (0 <= group[0] < 2**16 or group[0] >= COLOUR) for group in groups):
            raise OrdsegError("each class needs a first mask value from 0 to 65535, or a colour")
        return cls(
            groups,
            tuple(code for code in _parse([] if ignore is None or ignore == "none" else ignore) if code not in claimed),
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, from which ``parse(**values)`` rebuilds the codes."""
        return {
            "classes": [[format_code(code) for code in group] for group in self.classes],
            "ignore": [format_code(code) for code in self.ignore],
        }

    @property
    def firsts(self) -> Codes:
        """The code that each class is written in."""
        return np.array([group[0] for group in self.classes])

    def claims(self, code: int | None) -> bool:
        """Whether a code is that of a class."""
        return any(code in group for group in self.classes)

    def to_labels(self, mask: Mask, *, guess: bool = False) -> MaskLabels:
        """The labels of a mask, or an error that lists its undeclared values.

        Pixels of unclear class are ignored, or with ``guess`` given the nearest class.
        """
        if mask.lossy and not self._tolerance:
            raise OrdsegError(f"{mask.path}: JPEG compression mixes up values this close; export masks as PNG")
        if not self.claims(mask.no_data):
            mask = mask.without_no_data()
        missing = mask.values == NO_VALUE
        if missing.all():
            return MaskLabels(np.full(mask.shape, IGNORE, dtype=np.uint8))
        if missing.any():  # They take a value that the mask holds anyway, and are ignored afterwards.
            mask = replace(mask, values=np.where(missing, mask.values[missing.argmin()], mask.values))
        values, (codes, their_labels) = self._view(mask), self._sorted
        position = codes[:-1].searchsorted(values)
        is_declared = (codes[position] == values).all()
        labels, unclear = (mask.paint(their_labels[position]), 0) if is_declared else self._nearest(mask, values, guess)
        if missing.any():
            labels[mask.paint(missing)] = IGNORE
        return MaskLabels(labels, unclear, mask.palette if values is mask.values or codes[-1] >= COLOUR else None)

    def _nearest(self, mask: Mask, values: Codes, guess: bool) -> tuple[Labels, int]:
        """The labels of a mask with values that no class has, and how many pixels are of unclear class."""
        distinct, run_index = np.unique(values, return_inverse=True)
        apart = distances(distinct, self._codes)
        labels = mask.paint(self._labels[apart.argmin(axis=1)][run_index])
        offset = apart.min(axis=1)
        counts = np.bincount(run_index, mask.lengths).astype(np.int64)
        index = mask.paint(run_index.astype(np.int32))
        holds_indices = not mask.lossy and distinct.min() >= 0 and distinct.max() < len(self.classes)
        undeclared = offset > 0 if holds_indices else self._undeclared(mask, distinct, index, counts, labels)
        if undeclared.any():
            largest = sorted(np.flatnonzero(undeclared), key=lambda k: -counts[k])[:5]
            found = ", ".join(f"{format_code(distinct[k])} ({counts[k]:,} pixels)" for k in largest)
            raise OrdsegError(
                f"{mask.path}: undeclared label {found}; add it to `classes` or `ignore`, or mend the mask"
            )
        unclear = (offset > self._tolerance)[index] | self._blends(labels, offset[index])
        if not guess:
            labels[unclear] = IGNORE
        return labels, int(np.count_nonzero(unclear))

    @cached_property
    def _codes(self) -> Codes:
        return np.array([code for group in (*self.classes, self.ignore) for code in group])

    @cached_property
    def _labels(self) -> Labels:
        sizes = [len(group) for group in (*self.classes, self.ignore)]
        return np.repeat([*range(len(self.classes)), IGNORE], sizes).astype(np.uint8)

    @cached_property
    def _sorted(self) -> tuple[Codes, Labels]:
        by_code = self._codes.argsort(kind="stable")
        return self._codes[by_code], self._labels[by_code]

    @cached_property
    def _tolerance(self) -> int:
        """How far a scattered pixel may lie from its class's code."""
        spacing = distances(self._codes, self._codes)[self._labels[:, None] != self._labels].min()
        return int(spacing) // 4 if spacing >= MIN_SPACING else 0

    def _view(self, mask: Mask) -> Codes:
        """The reading of a file's values that the declared codes call for."""
        if mask.one_bit:
            declared = self._codes[self._labels != IGNORE]
            return mask.values * (int(declared.max()) if len(declared) == 2 else 255 if 255 in declared else 1)
        if mask.palette is not None:
            # An optimiser may have shuffled the indices, so what the file shows comes first.
            shown = np.unique(mask.shown)
            if self._codes.max() >= COLOUR or distances(shown, self._codes).min(axis=1).max() <= self._tolerance:
                hides_indices = len(shown) < len(np.unique(mask.values))
                return mask.values if hides_indices and not self._tolerance else mask.shown
            greys_with_strays = self._tolerance and shown.max() < COLOUR
            return mask.shown if greys_with_strays else mask.values
        if self._codes.max() < 256 and mask.stretched:
            return mask.values // 257
        return mask.values

    def _undeclared(
        self, mask: Mask, distinct: Codes, index: Codes, counts: Codes, labels: Labels
    ) -> NDArray[np.bool_]:
        """Which of a mask's distinct values are labels of their own, not drift or strays."""
        offset = distances(distinct, self._codes).min(axis=1)
        if not self._tolerance:
            return np.asarray(offset > 0)
        solid = solid_values(index, len(offset))
        drawn = solid | ((counts >= PATCH**2) & (len(counts) <= 3))
        if labels.min() == labels.max() and drawn.sum() > 1:
            return np.asarray(drawn & (offset > 0))  # such as 0 and 1 where 0 and 255 are declared
        far = offset > self._tolerance
        drift = (
            np.isin(distinct, list(HALVES))
            if mask.is_exact(solid)
            else min(self._tolerance, max(8, self._tolerance // 4))
        )
        too_many = counts[far].sum() > MAX_STRAY_SHARE * labels.size
        return np.asarray((solid & (offset > drift)) | (far & too_many))

    def _blends(self, labels: Labels, offset: Codes) -> NDArray[np.bool_]:
        """Pixels that read as a middle class only because a smooth resize mixed two others there."""
        from scipy import ndimage

        inexact = offset > 2
        border = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in range(labels.ndim))
        suspect = inexact | (np.count_nonzero(inexact) > border / 10)
        blends = np.zeros(labels.shape, dtype=bool)
        for label in self._middle_labels if inexact.any() else ():
            here = labels == label
            blends |= here & suspect & ~ndimage.maximum_filter(ndimage.minimum_filter(here, 3), 5)
        return blends

    @cached_property
    def _middle_labels(self) -> list[int]:
        """The classes whose code lies between those of two others."""
        points = coordinates(self._codes)
        found = set()
        for a, b in combinations(range(len(points)), 2):
            line = points[b] - points[a]
            along = ((points - points[a]) @ line / (line @ line)).clip(0, 1)
            near = np.abs(points[a] + along[:, None] * line - points).max(axis=1) <= self._tolerance
            found |= set(self._labels[near].tolist()) - {int(self._labels[a]), int(self._labels[b])}
        return sorted(found - {IGNORE})


def _parse(value: Value) -> tuple[int, ...]:
    return tuple(map(parse_code, value if isinstance(value, list | tuple) else [value]))
