"""Working out a folder's classes, their order and the recipe."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import Decoded, LabelCodes
from ordseg.files.geometry import Geometry, choose_geometry, spread
from ordseg.files.masks import COLOUR, parse_code
from ordseg.files.pairing import Found
from ordseg.files.reading import check_drawn_on_black, labels_of, read_all, shared_format
from ordseg.files.splits import SPLITS, SplitRule, assign_splits, leaks
from ordseg.order import ClassOrder
from ordseg.scores import (
    Counts,
    border_lengths,
    count_contacts,
    count_interior_contacts,
    count_labels,
    honoured_order,
)
from ordseg.survey.classes import classes_of_layers, classes_of_values
from ordseg.survey.ordering import Proposal, propose_order
from ordseg.survey.reading import File, read_files

SIDES = ("first row", "last row", "first column", "last column")

STRIPE = 20
"""Real borders cross an edge. Forbidden contacts along this share of it, in %, are a fault."""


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
    check_drawn_on_black(found.pairs)
    files = read_files(found.pairs, problems)
    if not files:
        raise DataError(problems or [f"{root}: no pair is left to read"])
    shared_format([file.pair for file in files], [file.pixels for file in files], problems)
    per_class = any("" not in file.pair.masks for file in files)
    ignored = None if ignore is None else [parse_code(value) for value in ignore]
    try:
        names, codes = classes_of_layers(files, order) if per_class else classes_of_values(files, order, ignored, notes)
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
    notes += [
        f"the {split} split is empty, so training will refuse; add images or groups"
        for split in SPLITS
        if split not in splits
    ]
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
