"""What lies beside a ``train`` folder is not trained on, whatever its name."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ordseg.errors import short_list
from ordseg.files.pairing import SEPARATOR, Found, Pair, fold_case

_ENDING = r"(?:set|data|dataset|[a-z])?(?:[\W\d_].*)?"  # as in testA, test1 and test_external
_NAMES = {
    "train": re.compile(rf"(?:training|train){_ENDING}"),
    "val": re.compile(rf"(?:validation|valid|val|dev){_ENDING}"),
    "test": re.compile(rf"(?:testing|test|hold{SEPARATOR}?out|held{SEPARATOR}?out|evaluation|eval){_ENDING}"),
}


def split_named_by(word: str) -> str | None:
    """The split that the name of a folder stands for, if any."""
    return next((split for split, name in _NAMES.items() if name.fullmatch(word)), None)


def split_beside_train(found: Found) -> Found:
    """Where some pairs lie in a ``train`` folder, give each other pair without a split that of its own folder.

    Those whose folder names no split are left out. A note states both.
    """
    paths = _folders_of(found.pairs)
    parents = {tuple(path[:depth]) for path in paths for depth in range(len(path)) if _is_train(path[depth])}
    if not parents:
        return found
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
    """The folders in each pair's name. If every file's own name begins with a split, that counts as one more."""
    paths = [fold_case(pair.name).split("/") for pair in pairs]
    first_words = [re.split(rf"{SEPARATOR}|\d", path[-1])[0] for path in paths]
    splits = set(map(split_named_by, first_words))
    if None in splits or len(splits) < 2:
        return [path[:-1] for path in paths]
    return [[*path[:-1], word] for path, word in zip(paths, first_words, strict=True)]


def _is_train(folder: str) -> bool:
    return split_named_by(folder) == "train"


def _folder_beside(path: list[str], parents: set[tuple[str, ...]]) -> str | None:
    """The folder of ``path`` in one of the ``parents`` of a train folder. It is empty for a loose file there."""
    depth = next((depth for depth in range(len(path), -1, -1) if tuple(path[:depth]) in parents), None)
    if depth is None:  # It lies on another branch, where only its own name can keep it out of training.
        return next(filter(split_named_by, path), None)
    return "".join(path[depth : depth + 1])
