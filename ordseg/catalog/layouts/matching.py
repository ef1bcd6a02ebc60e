"""Giving each image its masks by their patterns, and accounting for every file that is left."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ordseg.catalog.layouts.cases import Case
from ordseg.catalog.layouts.coco_images import coco_entries
from ordseg.catalog.layouts.owners import Owners
from ordseg.catalog.layouts.patterns import CASE, File, Pattern
from ordseg.catalog.name_splits import split_named_by
from ordseg.errors import OrdsegError, short_list
from ordseg.files.formats import OUTLINE_SUFFIX
from ordseg.files.pairing import Pair

_Owned = list[tuple[str, File, Pattern]]


@dataclass
class Matching:
    """Images and masks, brought together.

    Attributes:
        pairs: The images that have their truth.
        without_mask: The other images.
        without_image: The name of each mask that no image has.
        problems: Sentences about images with too many masks.
        notes: Sentences about what was joined.
    """

    pairs: list[Pair] = field(default_factory=list)
    without_mask: list[Case] = field(default_factory=list)
    without_image: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def missing_masks(self) -> list[str]:
        """A problem for each image without a mask."""
        remedy = "add one, move the image away, or skip it in an index.csv"
        return [f"{case.file.path}: it has no mask; {remedy}" for case in self.without_mask]

    def missing_images(self) -> list[str]:
        """A problem for each mask without an image."""
        remedy = "add its image, move it away, or choose the files with `masks` or an index.csv"
        return [f"{name}: no image has this mask; {remedy}" for name in self.without_image]


def match_masks(cases: Sequence[Case], patterns: Sequence[Pattern], masks: Sequence[File]) -> Matching:
    """Pair the images with ``masks``, each of which fits one of ``patterns``."""
    images, matching = Owners(cases), Matching()
    owned: dict[int, _Owned] = defaultdict(list)
    coco_ids = {}
    for file in masks:
        if file.suffix == OUTLINE_SUFFIX and not any(CASE in each.fields and each.read(file) for each in patterns):
            for position, image_id, name in coco_entries(file, cases):
                if position is None:
                    matching.without_image.append(f"{name} in {file.path}")
                else:
                    owned[position].append(("", file, Pattern(file.stem)))
                    coco_ids[position] = image_id
        elif not (owner := images.of(file, patterns)):
            matching.without_image.append(str(file.path))
        elif len(owner.positions) > 1:
            one, other = (cases[position].file.path for position in owner.positions[:2])
            raise OrdsegError(f"{file.path}: it fits {one} and {other}; give `images` and `masks` the same fields")
        else:
            owned[owner.positions[0]].append((owner.tag, file, owner.pattern))

    for position, case in enumerate(cases):
        if position not in owned:
            matching.without_mask.append(case)
        elif rivals := _rivals(owned[position]):
            matching.problems.append(f"{case.file.path}: more than one mask fits it, {rivals}; keep one")
        else:
            matching.pairs.append(_pair_of(case, owned[position], coco_ids.get(position)))
    if joined := [pair.name for pair in matching.pairs if pair.more_masks]:
        matching.notes.append(f"a class is joined from several files in {len(joined)} images: {short_list(joined)}")
    return matching


def _rivals(owned: _Owned) -> str:
    """Files of one class that are no pieces of it. Only a ``*`` in their pattern makes them that."""
    first: dict[str, tuple[File, Pattern]] = {}
    for tag, file, pattern in owned:
        other, its_pattern = first.setdefault(tag, (file, pattern))
        if other != file and (its_pattern != pattern or "*" not in pattern.stem or other.stem == file.stem):
            return f"{other.path} and {file.path}"
    return ""


def _pair_of(case: Case, owned: _Owned, coco_id: str | None) -> Pair:
    masks, more_masks = dict[str, Path](), []
    for tag, file, _ in owned:
        if masks.setdefault(tag, file.path) is not file.path:
            more_masks.append((tag, file.path))
    image, *more_channels = (file.path for file in case.channels.values())
    split = case.split
    if coco_id is not None and not split:
        split = split_named_by(masks[""].stem.casefold())
    names = tuple(filter(None, case.channels))
    return Pair(
        case.name, image, masks, split, case.group, tuple(more_channels), names, tuple(more_masks), None, coco_id
    )
