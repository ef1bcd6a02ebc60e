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
from ordseg.files.pairing import Found, Pair, fold_case, split_extension, tails_of

_Owned = list[tuple[str, File, Pattern]]


@dataclass
class Matching:
    """Images and masks, brought together.

    Attributes:
        pairs: The images that have their truth.
        without_mask: The other images.
        without_image: The name of each mask that no image has.
        problems: Sentences about what else is wrong.
        notes: Sentences that are only shown.
    """

    pairs: list[Pair] = field(default_factory=list)
    without_mask: list[Case] = field(default_factory=list)
    without_image: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def by_spelling(self) -> "Spellings":
        """For looking up the images that a table or a list names, with a mask or without."""
        return Spellings(self.pairs + [Pair(case.name, case.file.path, {}) for case in self.without_mask])

    def as_found(self) -> Found:
        """With a problem for each image and each mask that is alone."""
        lone_images = [
            f"{case.file.path}: it has no mask; add one, or move the file away" for case in self.without_mask
        ]
        remedy = "add its image, move it away, or choose the files with `masks` or an index.csv"
        lone_masks = [f"{name}: no image has this mask; {remedy}" for name in self.without_image]
        return Found(self.pairs, self.problems + lone_images + lone_masks, self.notes)


class Spellings:
    """An image may be named by its name or by its file's path, or by the end of either."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.names = [pair.name for pair in pairs]
        self.pairs: dict[str, dict[str, Pair]] = defaultdict(dict)
        for pair in pairs:
            path = pair.image.as_posix()
            for spelling in (*tails_of(pair.name), *tails_of(path), *tails_of(split_extension(path)[0])):
                self.pairs[spelling][pair.name] = pair

    def named(self, text: str) -> list[Pair]:
        """The images that a text may mean. An exact name comes first."""
        key = fold_case(text).replace("\\", "/").removeprefix("./").lstrip("/")
        pairs = list(self.pairs.get(key, {}).values())
        return [pair for pair in pairs if fold_case(pair.name) == key] or pairs


def match_masks(cases: Sequence[Case], patterns: Sequence[Pattern], masks: Sequence[File]) -> Matching:
    """Pair the images with ``masks``, each of which fits one of ``patterns``."""
    images, matching = Owners(cases), Matching()
    owned: dict[int, _Owned] = defaultdict(list)
    coco_ids: dict[int, str] = {}
    splits: dict[int, str | None] = {}  # as the masks' names give them
    for file in masks:
        if file.suffix == OUTLINE_SUFFIX and not any(CASE in each.fields and each.read(file) for each in patterns):
            for position, image_id, name in coco_entries(file, cases):
                if position is None:
                    matching.without_image.append(f"{name} in {file.path}")
                else:
                    owned[position].append(("", file, Pattern(file.stem)))
                    coco_ids[position], splits[position] = image_id, split_named_by(fold_case(file.path.stem))
        elif not (owner := images.of(file, patterns)):
            matching.without_image.append(str(file.path))
        elif len(owner.positions) > 1:
            one, other = (cases[position].file.path for position in owner.positions[:2])
            raise OrdsegError(f"{file.path}: it fits {one} and {other}; give `images` and `masks` the same fields")
        else:
            owned[owner.positions[0]].append((owner.tag, file, owner.pattern))
            splits[owner.positions[0]] = split_named_by(fold_case(owner.split))

    masks_give_splits = len(set(splits.values())) > 1
    for position, case in enumerate(cases):
        if position not in owned:
            matching.without_mask.append(case)
        elif rivals := _rivals(owned[position]):
            matching.problems.append(f"{case.file.path}: more than one mask fits it, {rivals}; keep one")
        else:
            if masks_give_splits and not (case.split or split_named_by(fold_case(case.name))):
                case = case._replace(split=splits[position])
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
    return Pair(
        case.name,
        image,
        masks,
        case.split,
        case.group,
        more_channels=tuple(more_channels),
        channel_pattern=case.pattern.around_channel,
        channel_names=tuple(filter(None, case.channels)),
        more_masks=tuple(more_masks),
        coco_id=coco_id,
    )
