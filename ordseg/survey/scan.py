"""Reading every pair once, and working out the classes, their order and the recipe."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import Decoded, LabelCodes
from ordseg.files.geometry import Geometry, Size, choose_geometry, spread
from ordseg.files.images import PixelFormat, read_image
from ordseg.files.masks import COLOUR, Mask, distances, foreground, format_code, parse_code, read_mask
from ordseg.files.pairing import Found, Pair, fold_case
from ordseg.files.reading import both, check_size, digest_of, labels_of, read_all, shared_format
from ordseg.files.splits import SplitRule, assign_splits, leaks
from ordseg.order import ClassOrder
from ordseg.scores import (
    Counts,
    border_lengths,
    count_contacts,
    count_interior_contacts,
    count_labels,
    honoured_order,
)
from ordseg.survey.ordering import Proposal, propose_order
from ordseg.survey.values import Tally, find_classes, name_of

SIDES = ("first row", "last row", "first column", "last column")

STRIPE = 20
"""Real borders cross an edge. Forbidden contacts along this share of it, in %, are a fault."""

_KEPT_BYTES = 2**29  # Masks beyond this are read a second time.


class File(NamedTuple):
    """One pair, as far as it is known without knowing the classes."""

    pair: Pair
    shape: Size
    pixels: PixelFormat
    digest: str
    kept: Mapping[str, Mask] | None

    @property
    def masks(self) -> Mapping[str, Mask]:
        """The pair's masks."""
        return self.kept or {tag: read_mask(path) for tag, path in self.pair.masks.items()}


class Counted(NamedTuple):
    """One mask's labels, counted."""

    pixels: Counts
    at_edge: Counts
    contacts: Counts
    interior: Counts
    rims: Counts
    """``[side, a, b]``: the share in % of each of ``SIDES`` where a stripe of class a lies beside class b."""
    strays: int

    def relabelled(self, old: Sequence[int]) -> "Counted":
        """With class ``old[k]`` as class k."""
        pairs: Any = (slice(None), *np.ix_(old, old))
        return Counted(
            self.pixels[old],
            self.at_edge[old],
            self.contacts[pairs],
            self.interior[pairs],
            self.rims[pairs],
            self.strays,
        )


@dataclass
class Survey:
    """All that ``ordseg inspect`` knows. Classes are in their proposed order."""

    root: Path
    files: list[File]
    counted: list[Counted]
    splits: list[str | None]
    order: ClassOrder
    """Without ``allow``, the forbidden contacts that the masks really have."""
    allow: list[tuple[str, str]]
    proposal: Proposal
    codes: LabelCodes
    geometry: Geometry
    interior: Counts
    """``[axis, a, b]`` contacts of the masks that are not for testing."""
    notes: list[str]

    @property
    def twins(self) -> list[list[str]]:
        """The names of each set of identical images."""
        same = defaultdict(list)
        for file in self.files:
            same[file.digest].append(file.pair.name)
        return [names for names in same.values() if len(names) > 1]


def survey(root: Path, found: Found, order: Sequence[str] | None = None, ignore: Sequence[str] | None = None) -> Survey:
    """Survey a folder's pairs.

    Args:
        root: The folder.
        found: Its pairs.
        order: The chain, outermost first, as ``value`` or ``name=value``; ``a+b`` merges values.
        ignore: The values to ignore, in place of the proposed ones.
    """
    problems, notes = list(found.problems), list(found.notes)
    files = _read(found.pairs, problems)
    if not files:
        raise DataError(problems or [f"{root}: no pair is left to read"])
    shared_format([file.pair for file in files], [file.pixels for file in files], problems)
    per_class = any("" not in file.pair.masks for file in files)
    ignored = None if ignore is None else [parse_code(value) for value in ignore]
    try:
        names, codes = _layers(files, order) if per_class else _values(files, order, ignored, notes)
    except OrdsegError as error:
        raise DataError([*problems, str(error)]) from None
    painting = ClassOrder.chain(names)

    def decode(file: File) -> Decoded:
        return labels_of(file.masks, painting, codes)

    counted = list(read_all(lambda file: _count(decode(file), len(names)), files, problems, "Counting", threads=1))
    if problems:
        raise DataError(problems)
    pairs, digests = [file.pair for file in files], [file.digest for file in files]
    splits = assign_splits(pairs, digests, SplitRule())
    notes += leaks(pairs, digests, splits)
    known = [k for k, split in enumerate(splits) if split != "test"] or list(range(len(files)))

    interior = np.sum([counted[k].interior for k in known], axis=0)
    if order:
        proposal = Proposal(list(painting.edges), "as given", True)
    else:
        by_value = all(group[0] < COLOUR for group in codes.classes)
        proposal = propose_order(interior, np.sum([counted[k].at_edge for k in known], axis=0), by_value)
    unsorted = ClassOrder.from_edges(names, proposal.edges)
    geometry = choose_geometry([decode(files[known[k]]).labels for k in spread(len(known))], unsorted)
    allow = unsorted.named(honoured_order(unsorted, border_lengths(interior)).allowed)

    # The background of per-class files has no file, and so has to stay first.
    old = sorted(range(len(names)), key=lambda k: (not (per_class and k == 0), unsorted.depth[k]))
    return Survey(
        root,
        files,
        [each.relabelled(old) for each in counted],
        splits,
        ClassOrder.from_edges([names[k] for k in old], unsorted.named(unsorted.edges)),
        allow,
        proposal,
        codes if per_class else replace(codes, classes=tuple(codes.classes[k] for k in old)),
        geometry,
        interior[:, *np.ix_(old, old)],
        notes,
    )


def _read(pairs: Sequence[Pair], problems: list[str]) -> list[File]:
    def read(pair: Pair) -> File:
        image, masks = both(lambda: read_image(pair.image), lambda: {t: read_mask(p) for t, p in pair.masks.items()})
        for mask in masks.values():
            check_size(mask.shape, image.shape, mask.path, pair.image)
        return File(pair, (image.shape[0], image.shape[1]), PixelFormat.of(image), digest_of(image), masks)

    files, room = [], _KEPT_BYTES
    for file in read_all(read, pairs, problems, "Reading"):
        room -= sum(mask.values.nbytes + mask.lengths.nbytes for mask in file.masks.values())
        files.append(file if room > 0 else file._replace(kept=None))
    return files


def _layers(files: Sequence[File], order: Sequence[str] | None) -> tuple[list[str], LabelCodes]:
    """The classes of one binary file each: larger ones first, so that inner ones are painted over them."""
    area: Counter[str] = Counter()
    for file in files:
        area.update({tag: int(foreground(mask).sum()) for tag, mask in file.masks.items() if tag})
    tags = [name.split("=")[0] for name in order] if order else [tag for tag, _ in area.most_common()]
    if not order and "background" in tags:
        tags.remove("background")
    names = tags if fold_case(tags[0]) not in area or tags[0] == "background" else ["background", *tags]
    return names, LabelCodes.parse(range(len(names)))


def _values(
    files: Sequence[File], order: Sequence[str] | None, ignore: list[int] | None, notes: list[str]
) -> tuple[list[str], LabelCodes]:
    tally, as_shown = Tally(), _palettes_are_colours(files)
    for file in files:
        mask = file.masks[""]
        tally.add(mask, mask.values * 255 if mask.one_bit else mask.shown if as_shown else mask.values)
    found = find_classes(tally, ignore)
    names, groups = [name_of(group[0]) for group in found.classes], found.classes
    if order:
        entries = [entry.rpartition("=") for entry in order]
        groups = [[parse_code(value) for value in values.split("+")] for *_, values in entries]
        names = [name or name_of(group[0]) for (name, *_), group in zip(entries, groups, strict=True)]
        present = np.array(list(tally.pixels))
        if absent := [group[0] for group in groups if distances(np.array(group), present).min() > 2]:
            listed = ", ".join(str(format_code(group[0])) for group in found.classes)
            raise OrdsegError(f"--order names {format_code(absent[0])}, which no mask holds; they hold {listed}")
    else:
        notes += found.notes
    if len(groups) < 2:
        raise OrdsegError("all the masks hold one value, so there is nothing to learn; check how they were exported")
    return names, LabelCodes.parse([list(group) for group in groups], list(found.ignore))


def _palettes_are_colours(files: Sequence[File]) -> bool:
    """Whether palette files mean what they show. They mean their indices only where all the files agree."""
    colours: dict[int, int] = {}
    for file in (files[k] for k in spread(len(files), 200)):
        mask = file.masks[""]
        if mask.palette is None:
            if (mask.values >= COLOUR).any():
                return True
            continue
        used, first = np.unique(mask.values, return_index=True)
        for index, code in zip(used.tolist(), mask.shown[first].tolist(), strict=True):
            if colours.setdefault(index, code) != code:
                return True
    return max(colours.values(), default=0) < COLOUR and len(set(colours.values())) == len(colours)


def _count(decoded: Decoded, num_classes: int) -> Counted:
    labels = decoded.labels
    lines = [labels[:2], labels[:-3:-1], labels[:, :2].T, labels[:, :-3:-1].T]
    rims = np.zeros((len(SIDES), num_classes, num_classes), dtype=np.int64)
    for rim, line in zip(rims, lines, strict=True):
        if np.count_nonzero(line[0] != line[-1]) > line.shape[1] * STRIPE / 100:
            rim[:] = 100 * count_contacts(line, num_classes)[0] // line.shape[1]
    return Counted(
        count_labels(labels, num_classes),
        count_labels(np.concatenate([line[0] for line in lines]), num_classes),
        count_contacts(labels, num_classes),
        count_interior_contacts(labels, num_classes),
        rims,
        decoded.strays,
    )
