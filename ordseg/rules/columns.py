"""Reading masks as columns, each a sequence of classes."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ordseg.order import IGNORE
from ordseg.rules.real_contacts import without_edges
from ordseg.sample import Labels

ClassSequence = bytes
"""The classes that one column passes through, each once however many pixels it has there."""


@dataclass(frozen=True)
class MaskColumns:
    """One mask, as the sequence of each column and the index at which each of its runs starts."""

    sequences: list[ClassSequence]
    starts: list[NDArray[np.int64]]
    length: int
    grid: tuple[int, ...]

    @classmethod
    def of(cls, mask: Labels, axis: int, whole: bool) -> Self:
        """See :meth:`Columns.of`."""
        along_last = np.moveaxis(without_edges(mask, but_along=axis if whole else None), axis, -1)
        columns = along_last.reshape(-1, along_last.shape[-1])
        is_start = np.ones(columns.shape, dtype=bool)
        is_start[:, 1:] = columns[:, 1:] != columns[:, :-1]
        classes, starts = columns[is_start].tobytes(), np.nonzero(is_start)[1]
        spans = list(pairwise([0, *np.cumsum(is_start.sum(axis=1)).tolist()]))
        sequences, runs = [classes[a:b] for a, b in spans], [starts[a:b] for a, b in spans]
        return cls(sequences, runs, columns.shape[1], along_last.shape[:-1])

    def surfaces(self, levels: ClassSequence, hidden: Collection[int]) -> NDArray[np.float64]:
        """``(*grid, surfaces)``: where each level ends. NaN where that is hidden, or the column breaks the stack."""
        found = np.full((len(self.sequences), len(levels) - 1), np.nan)
        for sequence in set(self.sequences):
            columns = [k for k, other in enumerate(self.sequences) if other == sequence]
            starts = np.column_stack([[self.starts[k] for k in columns], [self.length] * len(columns)])
            for run, before, after in visible_borders(levels, sequence, hidden):
                found[columns, max(before, 0) : after] = starts[:, run, None]
        return found.reshape(*self.grid, -1)


@dataclass(frozen=True)
class Columns:
    """The columns of several masks along one axis."""

    masks: list[MaskColumns]
    axis: int

    @classmethod
    def of(cls, masks: Sequence[Labels], axis: int, whole: bool = False) -> Self:
        """The columns of masks, without their faulty edges. ``whole`` columns keep both their ends."""
        return cls([MaskColumns.of(mask, axis, whole) for mask in masks], axis)

    @cached_property
    def counts(self) -> Counter[ClassSequence]:
        """How many columns have each sequence."""
        return Counter(sequence for mask in self.masks for sequence in mask.sequences)

    def visible(self, hidden: Collection[int]) -> Counter[ClassSequence]:
        """:attr:`counts` with the ``hidden`` classes and ignored pixels passed over."""
        passed_over, visible = bytes([*hidden, IGNORE]), Counter[ClassSequence]()
        for sequence, count in self.counts.items():
            visible[_without(sequence, passed_over)] += count
        return visible

    def share_in_order(self, levels: ClassSequence, hidden: Collection[int], holding: int | None = None) -> float:
        """Of the columns, or of those ``holding`` a visible class: how many fit ``levels``."""
        visible = self.visible(hidden)
        counted = [sequence for sequence in visible if holding is None or holding in sequence]
        fitting = sum(visible[sequence] for sequence in counted if places_in(levels, sequence) is not None)
        return fitting / sum(visible[sequence] for sequence in counted)


def visible_borders(
    levels: ClassSequence, sequence: ClassSequence, hidden: Collection[int]
) -> list[tuple[int, int, int]]:
    """Where two visible runs of a column meet: the later run's number, and the levels of both.

    The column's ends count as runs before the first level and after the last. A column that breaks the stack has none.
    """
    places: list[int | None] = [-1]
    place = 0
    for label in sequence:
        if label not in hidden and (place := levels.find(label, place)) < 0:
            return []
        places.append(None if label in hidden else place)
    if places[-2] is None and places[-1] is not None:  # After a gap, a class that repeats is at its last level.
        places[-1] = levels.rfind(sequence[-1])
    pairs = enumerate(pairwise([*places, len(levels)]))
    return [(run, before, after) for run, (before, after) in pairs if before is not None and after is not None]


def _without(sequence: ClassSequence, labels: bytes) -> ClassSequence:
    """A sequence without some classes, whose neighbours then merge if they are alike."""
    return bytes(label for label, _ in groupby(sequence.translate(None, labels)))


def places_in(levels: ClassSequence, sequence: ClassSequence) -> list[int] | None:
    """The level of each run of a sequence, or None if it does not pass through the levels in their order."""
    places = [-1]
    for label in sequence:
        places.append(levels.find(label, places[-1] + 1))
        if places[-1] < 0:
            return None
    return places[1:]
