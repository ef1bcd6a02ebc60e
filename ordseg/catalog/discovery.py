"""The names and mask values of a folder's classes: as the user gave them, as its legend has them, or as found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ordseg.catalog.false_classes import check_not_objects, check_not_scaled
from ordseg.catalog.legends import Legend
from ordseg.catalog.mask_files import MaskFiles
from ordseg.catalog.mask_values import are_ids, find_classes, name_of, usually_ignored
from ordseg.catalog.soft_maps import is_named_soft
from ordseg.catalog.tally import Tally
from ordseg.errors import OrdsegError, short_list
from ordseg.files.codes import MIN_SPACING, LabelCodes
from ordseg.files.formats import ARRAY_SUFFIX, read_raster
from ordseg.files.masks import COLOUR, NO_VALUE, Mask, distances, format_code, parse_code
from ordseg.files.outlines import ERASED, IGNORED
from ordseg.files.pairing import fold_case
from ordseg.files.truth import binary_layer, plane_tag

_LOOKED_AT = 12
_COVERED = 0.97  # Unlabelled pixels, and those between soft classes, are in no plane either.
_BACKGROUND = "background"


@dataclass
class Classes:
    """What a config declares.

    Attributes:
        names: Of the classes.
        codes: Their mask values.
        ordered: How their order is known, if it is.
        notes: What the user should know.
    """

    names: list[str]
    codes: LabelCodes
    ordered: str | None = None
    notes: list[str] = field(default_factory=list)


def discover_classes(
    masks: MaskFiles, order: Sequence[str] | None, ignore: list[int] | None, legend: Legend | None
) -> Classes:
    """The classes of a folder. ``order`` and ``ignore`` overrule its legend and what is found."""
    if masks.are_named_layers:
        classes = _of_named_layers(masks, order)
    elif masks.are_layers:
        classes = _of_planes(masks, order)
    else:
        classes = _of_values(masks, order, ignore, legend)
    if len(classes.names) < 2:
        raise OrdsegError("all the masks hold one value, so there is nothing to learn; check how they were exported")
    return replace(classes, ordered="as given") if order else classes


def _areas(masks: MaskFiles) -> Counter[str]:
    area: Counter[str] = Counter()
    for pair in masks.pairs:
        area.update({tag: np.count_nonzero(binary_layer(mask)) for tag, mask in masks.of(pair).items() if tag})
    return area


def _check_all_are_layers(masks: MaskFiles) -> None:
    whole = (mask for pair in masks.pairs for tag, mask in masks.of(pair).items() if not tag and mask.values.any())
    if "" in masks.tags and (mask := next(whole, None)):
        raise OrdsegError(f"{mask.path}: it is one mask, while others have a layer for each class; export them alike")


def _of_named_layers(masks: MaskFiles, order: Sequence[str] | None) -> Classes:
    """Larger classes come first, so that inner ones are painted over them."""
    _check_all_are_layers(masks)
    if order:
        names = [entry.split("=")[0] for entry in order]
    else:
        names = [tag for tag, _ in _areas(masks).most_common() if tag not in (_BACKGROUND, ERASED, IGNORED)]
    if not names or (fold_case(names[0]) in masks.tags and names[0] != _BACKGROUND):
        names = [_BACKGROUND, *names]
    return Classes(names, LabelCodes.parse(range(len(names))))


def _of_planes(masks: MaskFiles, order: Sequence[str] | None) -> Classes:
    """Where the planes leave an area uncovered, that is a background with the value 0."""
    _check_all_are_layers(masks)
    if order:
        names, groups = _parse_order(order)
        return Classes(names, LabelCodes.parse([list(group) for group in groups]))
    first = masks.pairs[0]
    if first.image.suffix == ARRAY_SUFFIX and len(masks.of(first)) == read_raster(first.image).pixels.shape[2] > 4:
        raise OrdsegError(
            f"{first.image} and its mask have as many planes as each other, so they seem to be volumes, which are not "
            "read yet. If the mask has a plane for each class, list them with --order"
        )
    some = [list(map(binary_layer, masks.of(pair).values())) for pair in masks.some_pairs(_LOOKED_AT)]
    first_value = int(np.mean([np.any(planes, axis=0).mean() for planes in some]) < _COVERED)
    area, planes = _areas(masks), range(len(masks.tags - {""}))
    values = [0] * first_value + [first_value + k for k in sorted(planes, key=lambda k: -area[plane_tag(k)])]
    note = f"each plane of a mask is a class, and the first has the value {first_value}"
    return Classes(list(map(name_of, values)), LabelCodes.parse(values), notes=[note])


def _of_values(
    masks: MaskFiles, order: Sequence[str] | None, ignore: list[int] | None, legend: Legend | None
) -> Classes:
    tally, no_data = _count_values(masks)
    if 0 in no_data and not order and ignore is None:
        raise OrdsegError(
            "the masks declare 0 as no data, as many tools also do where it is the background. "
            "Pass --ignore 0 if those pixels are unlabelled, or --ignore none if they are a class"
        )
    if order:
        return _as_given(tally, order, ignore)
    notes = [f"the masks declare {short_list(map(str, declared))} as no data"] if (declared := no_data - {0}) else []
    if legend:
        return _of_legend(tally, legend.as_stored(tally.pixels), ignore)
    some = [masks.of(pair)[""].without_no_data() for pair in masks.some_pairs(_LOOKED_AT)]
    has_greys = len(tally.pixels) > 2 and max(tally.pixels) >= MIN_SPACING
    if has_greys and is_named_soft("/".join(some[0].path.parts[-2:])):
        raise OrdsegError(
            f"by its name, {some[0].path} may be a soft map. If so, pass --threshold 0.5. "
            "If each value is a class, list them with --order"
        )
    check_not_objects(some, tally)
    check_not_scaled(some, tally)
    found = find_classes(tally, ignore)
    codes = LabelCodes.parse([list(group) for group in found.classes], list(found.ignore))
    return Classes([name_of(group[0]) for group in found.classes], codes, notes=notes + found.notes)


def _count_values(masks: MaskFiles) -> tuple[Tally, set[int]]:
    """The tally of the masks that hold all the classes, and the values that they declare as no data and hold."""

    def each_mask() -> Iterator[Mask]:
        return (masks.of(pair)[""] for pair in masks.pairs)

    tally, no_data, one_bit = Tally(), set(), []
    as_shown = _palettes_are_colours(masks)
    narrow = any(not mask.stretched and mask.values.any() for mask in each_mask())
    for mask in each_mask():
        if mask.no_data is not None and mask.no_data in mask.values:
            no_data.add(mask.no_data)
            mask = mask.without_no_data() if mask.no_data else mask
        values = mask.shown if as_shown else mask.values
        if mask.one_bit:
            one_bit.append(mask)
        else:
            tally.add(mask, values // 257 if narrow and mask.stretched else values)
    # Their yes is whatever the other masks have for it.
    others = [code for code in tally.painted if code > 0]
    yes = others[0] if len(others) == 1 else 1 if 1 in others else 255
    for mask in one_bit:
        tally.add(mask, np.where(mask.values > 0, yes, mask.values))
    tally.forget(NO_VALUE)
    return tally, no_data


def _parse_order(order: Sequence[str]) -> tuple[list[str], list[list[int]]]:
    entries = [entry.rpartition("=") for entry in order]
    groups = [[parse_code(value) for value in values.split("+")] for *_, values in entries]
    return [name or name_of(group[0]) for (name, *_), group in zip(entries, groups, strict=True)], groups


def _as_given(tally: Tally, order: Sequence[str], ignore: list[int] | None) -> Classes:
    names, groups = _parse_order(order)
    present = np.array(list(tally.pixels))
    if absent := [group[0] for group in groups if distances(np.array(group), present).min() > 2]:
        listed = ", ".join(str(format_code(code)) for code, _ in tally.pixels.most_common(20))
        raise OrdsegError(f"--order names {format_code(absent[0])}, which no mask holds; they hold {listed}")
    named = {code for group in groups for code in group}
    if ignore is None:
        ignore = usually_ignored(tally.pixels, named) if are_ids(named) else [code for code in tally.pixels if code < 0]
    return Classes(names, LabelCodes.parse([list(group) for group in groups], list(ignore)))


def _of_legend(tally: Tally, legend: Legend, ignore: list[int] | None) -> Classes:
    used = {
        name: codes for name, codes in legend.classes.items() if set(codes) & tally.pixels.keys() - set(ignore or ())
    }
    named = {code for codes in used.values() for code in codes}
    if ignore is None:
        ignore = legend.ignore + usually_ignored(tally.pixels.keys() - legend.ignore, named or [0])
    if unknown := sorted(tally.painted - named - set(ignore)):
        raise OrdsegError(
            f"the masks hold {short_list(str(format_code(code)) for code in unknown)}, which {legend.path} does not "
            "list; mend that file, or declare the classes with --order"
        )
    notes = [f"the classes' names are those of {legend.path.name}"]
    if absent := legend.classes.keys() - used:
        notes.append(f"no mask holds {short_list(sorted(absent))}, so that is left out")
    ordered = f"as the regions of {legend.path.name} are nested" if legend.is_nested else None
    return Classes(list(used), LabelCodes.parse([list(codes) for codes in used.values()], list(ignore)), ordered, notes)


def _palettes_are_colours(masks: MaskFiles) -> bool:
    """Whether palette files mean what they show: beside colour masks, in grey, or with shuffled indices."""
    entries: set[tuple[int, int]] = set()
    for mask in (masks.of(pair)[""] for pair in masks.some_pairs(200)):
        if mask.palette is None and (mask.values >= COLOUR).any():
            return True
        if mask.palette is not None:
            used, first = np.unique(mask.values, return_index=True)
            entries.update(zip(used.tolist(), mask.shown[first].tolist(), strict=True))
    indices, colours = {index for index, _ in entries}, {colour for _, colour in entries}
    if len(entries) > len(indices):  # the files disagree
        return len(entries) > len(colours)  # one colour has several indices, as after an optimiser
    return max(colours, default=0) < COLOUR and len(colours) == len(indices)
