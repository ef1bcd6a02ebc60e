"""The lists of names by which VOC, CVAT and mmsegmentation give a set's splits."""

from dataclasses import replace
from pathlib import Path

from ordseg.catalog.folder_words import SPLIT_WORDS
from ordseg.catalog.layouts.matching import Matching
from ordseg.errors import short_list
from ordseg.files.pairing import Found, fold_case
from ordseg.files.text import read_text

_FOLDERS = ("ImageSets/Segmentation", "splits")
_LISTS_OF_ALL = ("default", "trainval")


def with_listed_splits(root: Path, found: Found, matching: Matching) -> Found:
    """Give the pairs the split of their list. Images on no list are passed over, as VOC has many without truth."""
    lists = [path for folder in _FOLDERS for path in sorted((root / folder).glob("*.txt"))]
    lists = [path for path in lists if path.stem.casefold() in (*SPLIT_WORDS, *_LISTS_OF_ALL)]
    if not lists:
        return found
    splits: dict[str, str | None] = {}
    problems = []
    for path in lists:
        split = SPLIT_WORDS.get(path.stem.casefold())
        for name in filter(None, map(str.strip, read_text(path).splitlines())):
            earlier = splits.get(fold_case(name))
            if split and earlier and earlier != split:
                problems.append(f"{path}: {name} is on the {earlier} list too; keep it on one")
            splits[fold_case(name)] = earlier or split

    known = {fold_case(pair.name) for pair in found.pairs} | {fold_case(case.name) for case in matching.without_mask}
    if unknown := sorted(splits.keys() - known):
        problems.append(f"{lists[0].parent}: its lists name {short_list(unknown)}, which no image has as its name")
    pairs = [
        replace(pair, split=splits[name] or pair.split)
        for pair in found.pairs
        if (name := fold_case(pair.name)) in splits
    ]
    matching.without_mask = [
        case for case in matching.without_mask if splits.get(fold_case(case.name), "test") != "test"
    ]
    note = f"the lists in {lists[0].parent} say which images are used, and for what"
    if unused := len(known) - len(pairs) - len(matching.without_mask):
        note += f"; {unused} are on none, or are test images without truth"
    return Found(pairs, found.problems + problems, [*found.notes, note])
