"""The names and mask values of a folder's classes, found or as the user gave them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes, binary_layer
from ordseg.files.geometry import spread
from ordseg.files.masks import COLOUR, distances, format_code, parse_code
from ordseg.files.pairing import fold_case
from ordseg.survey.reading import File
from ordseg.survey.values import LARGEST_INDEX, USUAL_IGNORE, Tally, find_classes, name_of


def classes_of_layers(files: Sequence[File], order: Sequence[str] | None) -> tuple[list[str], LabelCodes]:
    """The classes of one binary file each: larger ones first, so that inner ones are painted over them."""
    area: Counter[str] = Counter()
    for file in files:
        area.update({tag: int(binary_layer(mask).sum()) for tag, mask in file.masks.items() if tag})
    tags = [name.split("=")[0] for name in order] if order else [tag for tag, _ in area.most_common()]
    if not order and "background" in tags:
        tags.remove("background")
    names = tags if fold_case(tags[0]) not in area or tags[0] == "background" else ["background", *tags]
    return names, LabelCodes.parse(range(len(names)))


def classes_of_values(
    files: Sequence[File], order: Sequence[str] | None, ignore: list[int] | None, notes: list[str]
) -> tuple[list[str], LabelCodes]:
    """The classes of masks that hold them all. ``order`` and ``ignore`` overrule what is found."""
    tally, as_shown = Tally(), _palettes_are_colours(files)
    narrow = any(not file.masks[""].stretched and file.masks[""].values.any() for file in files)
    for file in files:
        mask = file.masks[""]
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


def _palettes_are_colours(files: Sequence[File]) -> bool:
    """Whether palette files mean what they show: beside colour masks, in grey, or with shuffled indices."""
    entries: set[tuple[int, int]] = set()
    for file in (files[k] for k in spread(len(files), 200)):
        mask = file.masks[""]
        if mask.palette is None and (mask.values >= COLOUR).any():
            return True
        if mask.palette is not None:
            used, first = np.unique(mask.values, return_index=True)
            entries.update(zip(used.tolist(), mask.shown[first].tolist(), strict=True))
    indices, colours = {index for index, _ in entries}, {colour for _, colour in entries}
    if len(entries) > len(indices):  # the files disagree
        return len(entries) > len(colours)  # one colour has several indices, as after an optimiser
    return max(colours, default=0) < COLOUR and len(colours) == len(indices)
