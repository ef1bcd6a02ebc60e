"""The splits that the names of folders stand for. What lies beside a ``train`` folder is never trained on."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from ordseg.catalog.folder_words import SEPARATOR
from ordseg.errors import short_list
from ordseg.files.pairing import Found, Pair, fold_case

_WORDS = {
    "test": rf"testing|test|hold{SEPARATOR}?out|held{SEPARATOR}?out|evaluation|eval|external|not?{SEPARATOR}?train",
    "val": "validation|valid|val|dev",
    "train": "training|train",
}
# The word stands alone or has a short ending, as in cells_test, test1, testA and testset.
_NAMES = {
    split: re.compile(rf"(?<![^\W\d_])(?:{words})(?:set|data|dataset|[a-z])?(?![^\W\d_])")
    for split, words in _WORDS.items()
}


def split_named_by(name: str) -> str | None:
    """The split that a folder's name stands for, if any. Of two words in it, the one that is held out counts."""
    return next((split for split, word in _NAMES.items() if word.search(name)), None)


def split_by_folders(found: Found) -> Found:
    """Give each pair without a split that of its folder.

    One beside a ``train`` folder is left out if its own folder names no split. A note states both.
    """
    paths = _folders_of(found.pairs)
    parents = {tuple(path[:depth]) for path in paths for depth in range(len(path)) if _is_train(path[depth])}
    if not parents and all(any(map(split_named_by, path)) for path in paths):
        return found  # With nothing else to train on, test1 and test2 are two experiments.
    kept, guessed, unknown = [], set(), set()
    for pair, path in zip(found.pairs, paths, strict=True):
        folder = None if pair.split else _folder_beside(path, parents)
        if folder is None:
            kept.append(pair)
        elif split := split_named_by(folder):
            kept.append(replace(pair, split=split))
            guessed.add(f"{folder} as {split}")
        else:
            unknown.add(folder or "the images in no folder")
    notes = [f"by their names, these count: {short_list(sorted(guessed))}"] if guessed else []
    if unknown:
        notes.append(
            f"{len(found.pairs) - len(kept)} images beside the train folder are not used: "
            f"{short_list(sorted(unknown))}; to use them, give their split in index.csv, or move them"
        )
    return Found(kept, found.problems, found.notes + notes)


def _folders_of(pairs: Sequence[Pair]) -> list[list[str]]:
    """The folders in each pair's name. If every file's own name has a split in it, that counts as one more.

    A folder that holds all the pairs tells none of them apart, and is passed over.
    """
    paths = [fold_case(pair.name).split("/") for pair in pairs]
    splits = [split_named_by(path[-1]) for path in paths]
    in_file_names = None not in splits and len(set(splits)) > 1
    folders = [
        [*path[:-1], *([str(split)] if in_file_names else [])] for path, split in zip(paths, splits, strict=True)
    ]
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))))
    return [each[shared:] for each in folders]


def _is_train(folder: str) -> bool:
    return split_named_by(folder) == "train"


def _folder_beside(path: list[str], parents: set[tuple[str, ...]]) -> str | None:
    """The folder of ``path`` in one of the ``parents`` of a train folder. It is empty for a loose file there."""
    depth = next((depth for depth in range(len(path), -1, -1) if tuple(path[:depth]) in parents), None)
    if depth is None:  # No train folder is beside it, so only its own name can keep it out of training.
        return next(filter(split_named_by, path), None)
    return "".join(path[depth : depth + 1])
