"""The lists of names by which VOC, CVAT and mmsegmentation give a set's splits."""

from dataclasses import replace
from pathlib import Path

from ordseg.catalog.folder_words import SPLIT_WORDS
from ordseg.catalog.layouts.matching import Matching
from ordseg.files.text import read_text

_FOLDERS = ("ImageSets/Segmentation", "splits")
_LISTS_OF_ALL = ("default", "trainval")


def with_listed_splits(root: Path, matching: Matching) -> Matching:
    """Give the pairs the split of their list. If there is one for training, the images on none are passed over."""
    lists = [path for folder in _FOLDERS for path in sorted((root / folder).glob("*.txt"))]
    split_of_list = {
        path: SPLIT_WORDS.get(path.stem.casefold())
        for path in lists
        if path.stem.casefold() in (*SPLIT_WORDS, *_LISTS_OF_ALL)
    }
    if not split_of_list:
        return matching
    spellings, problems = matching.by_spelling(), []
    splits: dict[str, str | None] = {}
    for path, split in split_of_list.items():
        for line in filter(None, map(str.strip, read_text(path).splitlines())):
            named = spellings.named(line) or spellings.named(line.split()[0])  # A line may go on with the mask's name.
            if len(named) != 1:
                problems.append(f"{path}: {len(named)} images are named {line!r}; mend the line, or write an index.csv")
            elif split and splits.get(named[0].name) not in (None, split):
                problems.append(f"{path}: {line} is on the {splits[named[0].name]} list too; keep it on one")
            else:
                splits[named[0].name] = split or splits.get(named[0].name)

    lists_all = not set(split_of_list.values()) <= {"val", "test"}
    used = {name for name in spellings.names if name in splits or not lists_all}
    pairs = [replace(pair, split=splits.get(pair.name) or pair.split) for pair in matching.pairs if pair.name in used]
    lone = [case for case in matching.without_mask if case.name in used and splits.get(case.name) != "test"]
    note = f"the lists in {next(iter(split_of_list)).parent} give the splits"
    if unused := len(spellings.names) - len(pairs) - len(lone):
        note += f"; {unused} images are on none, or are test images without truth, and are not used"
    return replace(
        matching, pairs=pairs, without_mask=lone, problems=matching.problems + problems, notes=[*matching.notes, note]
    )
