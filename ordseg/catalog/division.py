"""A scan's images, divided so that nothing that is scored has been trained on."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ordseg.catalog.group_column import AUTO, BY_NAME
from ordseg.catalog.name_groups import grouped_by_name
from ordseg.catalog.name_splits import split_by_folders
from ordseg.catalog.records import Record
from ordseg.catalog.scan import Scan
from ordseg.catalog.splits import SPLITS, SplitRule, assign_splits
from ordseg.errors import MOST_LISTED, DataError, short_list
from ordseg.files.pairing import Found
from ordseg.order import ClassOrder

_HELD_OUT = ("val", "test")


def with_what_names_say(found: Found, rule: SplitRule, group_by: str, trains: bool = True) -> Found:
    """Add the splits and the groups that the user has not given, but that the files' names show."""
    if rule.method == "paper" or rule.test == 1:
        return found
    found = split_by_folders(found)
    if group_by not in (AUTO, BY_NAME) or any(pair.group for pair in found.pairs):
        return found
    carves = rule.folds or not {pair.split for pair in found.pairs} >= {"val", "test" if rule.test else "val"}
    return grouped_by_name(found, guesses=bool(carves), must_be_sure=trains and group_by == AUTO)


@dataclass(frozen=True)
class Splits:
    """The labelled images of a scan, divided.

    Attributes:
        records: Those of ``train``, ``val`` and ``test``.
        notes: Sentences about the images that were left out, and about the leaks in a split of the user's own.
    """

    records: Mapping[str, list[Record]]
    notes: list[str]

    @classmethod
    def of(
        cls, scan: Scan, rule: SplitRule, remembered: Mapping[str, str] | None = None, trained: Collection[str] = ()
    ) -> Self:
        """Divide a scan.

        Args:
            scan: The data set.
            rule: How to make the splits that its files do not give.
            remembered: The split that an earlier run gave each digest.
            trained: The digests of the images that the model has been trained on.
        """
        records, keys = scan.labelled, scan.twin_keys[: len(scan.labelled)]
        seen = {key for record, key in zip(records, keys, strict=True) if record.digest in trained}
        reasons = [_why_not_scored(record, key in seen, rule) for record, key in zip(records, keys, strict=True)]
        earlier = [(remembered or {}).get(record.digest) for record in records]
        only_train = {k for k, reason in enumerate(reasons) if reason}
        chosen = assign_splits([record.pair for record in records], keys, rule, earlier, only_train)

        left_out = {k: reason for k, reason in enumerate(reasons) if reason and chosen[k] in _HELD_OUT}
        held_out = {keys[k] for k, split in enumerate(chosen) if split in _HELD_OUT and k not in left_out}
        for k, split in enumerate(chosen):
            if split == "train" and keys[k] in held_out and rule.method != "paper":
                left_out[k] = "are not trained on, since they are copies of validation or test images"
        chosen = [None if k in left_out else split for k, split in enumerate(chosen)]

        unlabelled = zip(scan.unlabelled, scan.twin_keys[len(records) :], strict=True)
        if copies := [record.pair.image for record, key in unlabelled if key in held_out]:
            raise DataError(
                f"{path}: it is also a validation or test image; take it out of `unlabelled`" for path in copies
            )
        by_split = {
            split: [record for record, its_split in zip(records, chosen, strict=True) if its_split == split]
            for split in SPLITS
        }
        return cls(by_split, _left_out_notes(records, left_out) + _leaks(records, keys, chosen))

    def all_as(self, split: str) -> Self:
        """The test images as those of another split."""
        return replace(self, records={name: self.records["test"] if name == split else [] for name in SPLITS})

    @property
    def to_learn_from(self) -> list[Record]:
        """The images that every guess is made from: those for training, or all of a set that is only tested on."""
        return self.records["train"] or self.records["val"] + self.records["test"]

    def file_lists(self) -> dict[str, list[str]]:
        """The names in each split."""
        return {split: [record.pair.name for record in records] for split, records in self.records.items()}

    def untrained_classes(self, order: ClassOrder) -> list[str]:
        """A sentence about the classes that no training mask holds, if there are any."""
        pixels = np.sum([record.counts.class_pixels for record in self.records["train"]], axis=0)
        absent = [order.names[label] for label in np.flatnonzero(pixels == 0)] if self.records["train"] else []
        return [f"no training mask holds {short_list(absent)}, so the model cannot learn that"] if absent else []

    def __str__(self) -> str:
        return ", ".join(f"{len(records)} {split}" for split, records in self.records.items())


def _why_not_scored(record: Record, was_trained_on: bool, rule: SplitRule) -> str | None:
    if record.is_prediction and not rule.score_predictions:
        return "are not scored, since their masks are ordseg's own predictions"
    return "are not scored, since the checkpoint was trained on them" if was_trained_on else None


def _left_out_notes(records: Sequence[Record], reasons: Mapping[int, str]) -> list[str]:
    names = defaultdict(list)
    for k, reason in reasons.items():
        names[reason].append(records[k].pair.name)
    return [f"{len(same)} images {reason}: {short_list(same)}" for reason, same in names.items()]


def _leaks(records: Sequence[Record], twin_keys: Sequence[str], splits: Sequence[str | None]) -> list[str]:
    """A sentence for each group, and each set of copies, that lies in more than one split."""
    groups, twins = defaultdict(set), defaultdict(list)
    for record, key, split in zip(records, twin_keys, splits, strict=True):
        if split:
            groups[record.pair.group].add(split)
            twins[key].append((record.pair.name, split))
    divided = [
        f"group {group} is divided between {' and '.join(sorted(held))}, which flatters the scores"
        for group, held in groups.items()
        if group and len(held) > 1
    ]
    repeated = [
        f"copies of one image lie in different splits: {short_list(f'{name} ({split})' for name, split in same)}"
        for same in twins.values()
        if len({split for _, split in same}) > 1
    ]
    notes = []
    for found in (divided, repeated):
        notes += found[:MOST_LISTED] + ([f"and {len(found) - MOST_LISTED} more like it"] if found[MOST_LISTED:] else [])
    return notes
