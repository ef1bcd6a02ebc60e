"""Dividing a data set into train, validation and test, without leaks."""

import hashlib
import math
import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ordseg.catalog.linked import linked_sets
from ordseg.errors import OrdsegError
from ordseg.files.pairing import Pair

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class SplitRule:
    """How to make the splits that the files do not give.

    Args:
        val: The share that is carved for validation, of the images that are not given as validation or test.
        test: The same for test. With 1, every image is a test image; with 0, none is.
        seed: Chooses the split. It is independent of the training seed.
        folds: Divide train and validation into this many folds instead.
        fold: The fold to validate on, from 0.
        train_fraction: Train on this share of the training images. Validation and test stay as they are.
        method: ``paper`` repeats the authors' shuffle, which knows no groups and no given splits.
        score_predictions: Also validate and test on masks that ordseg itself has predicted.

    Example:
        >>> SplitRule(folds=5, fold=2).fold_count
        5
    """

    val: float = 0.15
    test: float = 0.2
    seed: int = 0
    folds: int | None = None
    fold: int = 0
    train_fraction: float = 1.0
    method: Literal["grouped", "paper"] = "grouped"
    score_predictions: bool = False

    def __post_init__(self) -> None:
        if not (0 <= self.val < 1 and 0 <= self.test <= 1 and 0 < self.train_fraction <= 1):
            raise OrdsegError("split.val, split.test and split.train_fraction are shares between 0 and 1")
        if self.folds is not None and self.folds < 2:
            raise OrdsegError(f"split.folds={self.folds} must be at least 2")
        if not 0 <= self.fold < self.fold_count:
            raise OrdsegError(f"split.fold={self.fold} needs split.folds of at least {self.fold + 1}")

    @property
    def fold_count(self) -> int:
        """The number of folds; the paper has five."""
        return self.folds or (5 if self.method == "paper" else 1)


def assign_splits(
    pairs: Sequence[Pair],
    twin_keys: Sequence[str],
    rule: SplitRule,
    remembered: Sequence[str | None] = (),
    only_train: Collection[int] = (),
) -> list[str | None]:
    """The split of each pair; None for those that ``train_fraction`` leaves out.

    Args:
        pairs: With the splits and groups that the user gave.
        twin_keys: Equal for copies of one image.
        rule: How to make the other splits.
        remembered: The split that an earlier run gave each pair. Images that it lacks become training
            images, so that adding files never moves a trained-on image into validation or test.
        only_train: The positions of the pairs that are not to be chosen for validation or test, nor their groups.
    """
    if rule.test == 1:
        return ["test"] * len(pairs)
    if rule.method == "paper":
        return _paper_splits([pair.name for pair in pairs], rule)

    def shuffled(index: int) -> bytes:
        return hashlib.sha256(f"{rule.seed}/{pairs[index].name}".encode(errors="backslashreplace")).digest()

    given = [None if rule.folds and pair.split == "val" else pair.split for pair in pairs]
    if remembered:
        given = [
            split if split in ("val", "test") else earlier or split
            for split, earlier in zip(given, remembered, strict=True)
        ]
    keys = [
        [("image", key), ("group", pair.group or k)] for k, (pair, key) in enumerate(zip(pairs, twin_keys, strict=True))
    ]
    splits: list[str | None] = [None] * len(pairs)
    free = []
    for unit in sorted(linked_sets(keys), key=lambda unit: min(map(shuffled, unit))):
        held_out = next((split for split in ("test", "val") if any(given[k] == split for k in unit)), None)
        for k in unit:
            splits[k] = given[k] or held_out or "train"
        if not held_out and not any(k in only_train for k in unit):
            free.append(unit)

    def assign(unit: list[int], split: str) -> None:
        for k in unit:
            splits[k] = split

    to_divide = sum(pair.split not in ("val", "test") for pair in pairs)
    to_keep = 0 if any(splits[k] == "train" for k in only_train) else 1
    for split, share in (("test", rule.test), ("val", 0 if rule.folds else rule.val)):
        wanted = 0 if split in given or not share else max(1, round(share * to_divide))
        # Pass over groups that would overshoot by far, and always leave one to train on.
        passed_over: list[list[int]] = []
        for place, unit in enumerate(free):
            others = len(passed_over) + len(free) - place - 1
            if len(unit) <= 2 * wanted and others >= to_keep:
                assign(unit, split)
                wanted -= len(unit)
            else:
                passed_over.append(unit)
        free = passed_over
        if wanted > 0 and split not in splits and len(free) > to_keep:
            free.remove(unit := min(free, key=len))
            assign(unit, split)
    if rule.folds and "val" not in given:
        sizes = [0] * rule.folds
        for unit in sorted(free, key=len, reverse=True):
            fold = sizes.index(min(sizes))
            sizes[fold] += len(unit)
            assign(unit, "val" if fold == rule.fold else "train")

    train = sorted((k for k, split in enumerate(splits) if split == "train"), key=shuffled)
    for k in train[max(1, round(rule.train_fraction * len(train))) :]:
        splits[k] = None
    return splits


def _paper_splits(names: Sequence[str], rule: SplitRule) -> list[str | None]:
    generator = random.Random(1)
    order = sorted(range(len(names)), key=names.__getitem__)
    generator.shuffle(order)
    pool, test = order[: (size := math.floor(0.8 * len(names)))], order[size:]
    pool = generator.sample(pool, math.floor(rule.train_fraction * len(pool)))
    val = np.array_split(pool, rule.fold_count)[rule.fold].tolist()
    chosen = dict.fromkeys(pool, "train") | dict.fromkeys(val, "val") | dict.fromkeys(test, "test")
    return [chosen.get(k) for k in range(len(names))]
