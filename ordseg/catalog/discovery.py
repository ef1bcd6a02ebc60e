"""The names and mask values of a folder's classes, found or as the user gave them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ordseg.catalog.geometry import evenly_spaced
from ordseg.catalog.mask_values import LARGEST_INDEX, USUAL_IGNORE, Tally, find_classes, name_of
from ordseg.catalog.scan import SMALL_SAMPLE
from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes, MaskLabels, binary_layer
from ordseg.files.labels import labels_of, read_masks
from ordseg.files.masks import COLOUR, Mask, distances, format_code, parse_code
from ordseg.files.pairing import Pair, fold_case
from ordseg.files.parallel import FAR_AHEAD, map_in_threads, map_in_turn
from ordseg.order import ClassOrder

_MANY = 200
_KEPT_BYTES = 2**29  # Masks beyond this are read again when they are needed.


class MaskFiles:
    """A folder's masks as they are stored. The classes are found from them, and then the scan needs them again.

    Attributes:
        pairs: Those whose masks can be read.
        problems: What is wrong with the others.
        per_class: Whether each class has a file of its own.
        are_many_and_small: Whether threads would only queue for the GIL on them.
    """

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.pairs: list[Pair] = []
        self.problems: list[str] = []
        self._kept: dict[str, dict[str, Mask]] = {}
        self.are_many_and_small = len(pairs) >= _MANY and _are_small(pairs)
        each = map_in_turn if self.are_many_and_small else partial(map_in_threads, ahead=FAR_AHEAD)
        room = _KEPT_BYTES
        for pair, masks in each(lambda pair: (pair, read_masks(pair.masks)), pairs, self.problems, "Masks"):
            self.pairs.append(pair)
            room -= sum(mask.values.nbytes + mask.lengths.nbytes for mask in masks.values())
            if room > 0:
                self._kept[pair.name] = masks
        self.per_class = any("" not in pair.masks for pair in self.pairs)

    def of(self, pair: Pair) -> dict[str, Mask]:
        """The masks of a pair."""
        return self._kept.get(pair.name) or read_masks(pair.masks)

    def labels_of(self, order: ClassOrder, codes: LabelCodes, pair: Pair) -> MaskLabels:
        """The labels of a pair."""
        return labels_of(self.of(pair), order, codes)


def _are_small(pairs: Sequence[Pair]) -> bool:
    some = map_in_threads(read_masks, [pairs[k].masks for k in evenly_spaced(len(pairs), 4)], problems=[])
    return all(math.prod(mask.shape) < SMALL_SAMPLE for masks in some for mask in masks.values())


def classes_of_layers(masks: MaskFiles, order: Sequence[str] | None) -> tuple[list[str], LabelCodes]:
    """The classes of one binary file each: larger ones first, so that inner ones are painted over them."""
    area: Counter[str] = Counter()
    for pair in masks.pairs:
        area.update({tag: int(binary_layer(mask).sum()) for tag, mask in masks.of(pair).items() if tag})
    tags = [name.split("=")[0] for name in order] if order else [tag for tag, _ in area.most_common()]
    if not order and "background" in tags:
        tags.remove("background")
    names = tags if fold_case(tags[0]) not in area or tags[0] == "background" else ["background", *tags]
    return names, LabelCodes.parse(range(len(names)))


def classes_of_values(
    masks: MaskFiles, order: Sequence[str] | None, ignore: list[int] | None, notes: list[str]
) -> tuple[list[str], LabelCodes]:
    """The classes of masks that hold them all. ``order`` and ``ignore`` overrule what is found."""
    tally, as_shown = Tally(), _palettes_are_colours(masks)
    narrow = any(not mask.stretched and mask.values.any() for mask in _single_masks(masks, masks.pairs))
    for mask in _single_masks(masks, masks.pairs):
        gain = 255 if mask.one_bit else 1 / 257 if narrow and mask.stretched else 1
        tally.add(mask, ((mask.shown if as_shown else mask.values) * gain).round().astype(np.int64))
    if order:
        entries = [entry.rpartition("=") for entry in order]
        groups = [[parse_code(value) for value in values.split("+")] for *_, values in entries]
        names = [name or name_of(group[0]) for (name, *_), group in zip(entries, groups, strict=True)]
        present = np.array(list(tally.pixels))
        if absent := [group[0] for group in groups if distances(np.array(group), present).min() > 2]:
            listed = ", ".join(str(format_code(code)) for code, _ in tally.pixels.most_common(20))
            raise OrdsegError(f"--order names {format_code(absent[0])}, which no mask holds; they hold {listed}")
        named = {code for group in groups for code in group}
        if ignore is None:
            ignore = [
                code for code in tally.pixels if code < 0 or (code in USUAL_IGNORE and max(named) < LARGEST_INDEX)
            ]
    else:
        found = find_classes(tally, ignore)
        names, groups, ignore = [name_of(group[0]) for group in found.classes], found.classes, found.ignore
        notes += found.notes
    if len(groups) < 2:
        raise OrdsegError("all the masks hold one value, so there is nothing to learn; check how they were exported")
    return names, LabelCodes.parse([list(group) for group in groups], list(ignore))


def _single_masks(masks: MaskFiles, pairs: Sequence[Pair]) -> Iterator[Mask]:
    return (masks.of(pair)[""] for pair in pairs)


def _palettes_are_colours(masks: MaskFiles) -> bool:
    """Whether palette files mean what they show: beside colour masks, in grey, or with shuffled indices."""
    entries: set[tuple[int, int]] = set()
    for mask in _single_masks(masks, [masks.pairs[k] for k in evenly_spaced(len(masks.pairs), 200)]):
        if mask.palette is None and (mask.values >= COLOUR).any():
            return True
        if mask.palette is not None:
            used, first = np.unique(mask.values, return_index=True)
            entries.update(zip(used.tolist(), mask.shown[first].tolist(), strict=True))
    indices, colours = {index for index, _ in entries}, {colour for _, colour in entries}
    if len(entries) > len(indices):  # the files disagree
        return len(entries) > len(colours)  # one colour has several indices, as after an optimiser
    return max(colours, default=0) < COLOUR and len(colours) == len(indices)
