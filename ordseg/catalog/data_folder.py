"""A data set's folder: its pairs, by its layout and its index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ordseg.catalog.geometry import evenly_spaced
from ordseg.catalog.group_column import AUTO, BY_NAME, GIVEN
from ordseg.catalog.index import apply_index
from ordseg.catalog.layouts.accounting import pairs_of
from ordseg.catalog.layouts.guessing import Layout, find_layout
from ordseg.catalog.layouts.patterns import CLASS, Where, files_below, pictures_or_arrays
from ordseg.catalog.layouts.split_lists import with_listed_splits
from ordseg.catalog.soft_maps import MAJORITY, is_named_soft, with_threshold
from ordseg.errors import OrdsegError, check_choice
from ordseg.files.masks import foreground, read_mask
from ordseg.files.pairing import Found, Pair
from ordseg.files.parallel import map_in_threads


@dataclass(frozen=True)
class DataFolder:
    """What a folder holds.

    Attributes:
        root: The folder.
        layout: The patterns of its files.
        threshold: Where its soft maps are cut, if it has any.
        found: Its pairs.
    """

    root: Path
    layout: Layout
    threshold: float | None
    found: Found


def read_folder(
    root: Path,
    images: Where = None,
    masks: Where = None,
    index: str | None = None,
    select: Mapping[str, object] | None = None,
    group_by: str = AUTO,
    threshold: float | None = None,
    class_names: Sequence[str] = (),
) -> DataFolder:
    """Pair the images below ``root`` with their truth. The arguments are those of ``FolderDataModule``."""
    layout = find_layout(root, images, masks, class_names)
    matching = pairs_of(layout)
    own = (path for path in sorted(root.iterdir()) if path.name.lower() == "index.csv")
    if path := root / index if index else next(own, None):
        matching = apply_index(matching, path, select, group_by)
    elif select:
        raise OrdsegError(f"{root}: `select` needs an index.csv to select from")
    else:
        check_choice("with no index.csv to take a column from, group_by", group_by, (AUTO, BY_NAME, GIVEN))
        matching = with_listed_splits(root, matching)
    found = matching.as_found()

    # A file of one class can have greys for no other reason. One of all the classes can.
    if threshold is None and all(CLASS in pattern.fields and is_named_soft(pattern.stem) for pattern in layout.masks):
        threshold = MAJORITY
        found.notes.append(f"by their names the masks are soft maps, which are cut at `threshold: {threshold}`")
    if threshold is None:
        _check_drawn_on_black(found.pairs)
    return DataFolder(root, layout, threshold, found if threshold is None else with_threshold(found, threshold))


def unlabelled_pairs(folder: Path) -> list[Pair]:
    """The images below ``folder``, as pairs without masks."""
    if not (files := pictures_or_arrays(files_below(folder))):
        raise OrdsegError(f"{folder} holds no images")
    return [Pair(str(file.path), file.path, {}) for file in files]


def _check_drawn_on_black(pairs: Sequence[Pair]) -> None:
    """Raise if, in a sample of the pairs, all the files of single classes look like black shapes on white."""
    sample = (file for k in evenly_spaced(len(pairs)) for file in pairs[k].masks.items())
    tags = {path: tag for tag, path in sample if tag not in ("", "background")}
    drawn = [mask for mask in map_in_threads(read_mask, tags, []) if np.ptp(mask.values)]
    edges = (np.concatenate([*bright[[0, -1]], *bright.T[[0, -1]]]) for bright in map(foreground, drawn))
    # One class may well surround the others, but not every one of them.
    if len({tags[mask.path] for mask in drawn}) > 1 and all(edge.mean() > 0.5 for edge in edges):
        raise OrdsegError(
            f"{drawn[0].path}: it and the other classes' files are bright along the edge, as if drawn in black on "
            "white; invert them, or keep a single mask per image"
        )
