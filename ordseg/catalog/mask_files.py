"""A folder's masks as they are stored. The classes are found from them, and then the scan needs them again."""

import math
from collections.abc import Sequence
from functools import partial

from ordseg.catalog.geometry import evenly_spaced
from ordseg.catalog.scan import SMALL_SAMPLE
from ordseg.files.codes import LabelCodes, MaskLabels
from ordseg.files.labels import labels_of
from ordseg.files.pairing import Pair
from ordseg.files.parallel import FAR_AHEAD, map_in_threads, map_in_turn
from ordseg.files.truth import Masks, plane_tag, read_masks
from ordseg.order import ClassOrder

_MANY = 200
_KEPT_BYTES = 2**29  # Masks beyond this are read again when they are needed.


class MaskFiles:
    """Reads the masks of some pairs, and keeps them.

    Attributes:
        pairs: Those whose masks can be read.
        problems: What is wrong with the others.
        tags: The keys that their masks have.
        are_many_and_small: Whether threads would only queue for the GIL on them.
    """

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.pairs: list[Pair] = []
        self.problems: list[str] = []
        self.tags: set[str] = set()
        self._kept: dict[str, Masks] = {}
        self.are_many_and_small = len(pairs) >= _MANY and _are_small(pairs)
        each = map_in_turn if self.are_many_and_small else partial(map_in_threads, ahead=FAR_AHEAD)
        room = _KEPT_BYTES
        for pair, masks in each(lambda pair: (pair, read_masks(pair)), pairs, self.problems, "Masks"):
            self.pairs.append(pair)
            self.tags.update(masks)
            room -= sum(mask.values.nbytes + mask.lengths.nbytes for mask in masks.values())
            if room > 0:
                self._kept[pair.name] = masks

    @property
    def are_layers(self) -> bool:
        """Whether each class has a file, a plane or outlines of its own."""
        return self.tags != {""}

    @property
    def are_named_layers(self) -> bool:
        """Whether the layers go by their classes' names, so that mask values play no part."""
        return self.are_layers and plane_tag(0) not in self.tags

    def of(self, pair: Pair) -> Masks:
        """The masks of a pair."""
        return self._kept.get(pair.name) or read_masks(pair)

    def some_pairs(self, count: int) -> list[Pair]:
        """Evenly spaced ones."""
        return [self.pairs[k] for k in evenly_spaced(len(self.pairs), count)]

    def labels_of(self, order: ClassOrder, codes: LabelCodes, pair: Pair) -> MaskLabels:
        """The labels of a pair."""
        return labels_of(self.of(pair), order, codes)


def _are_small(pairs: Sequence[Pair]) -> bool:
    some = map_in_threads(read_masks, [pairs[k] for k in evenly_spaced(len(pairs), 4)], problems=[])
    return all(math.prod(mask.shape) < SMALL_SAMPLE for masks in some for mask in masks.values())
