"""The split that a checkpoint was trained under, and what it may therefore be scored on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from ordseg.catalog.plan import Splits
from ordseg.catalog.scan import Scan
from ordseg.catalog.splits import SplitRule
from ordseg.errors import OrdsegError


@dataclass(frozen=True)
class RememberedSplits:
    """What a DataModule puts into a checkpoint.

    Attributes:
        rule: The fields of its :class:`SplitRule`.
        splits: The split of each image, by its digest.
    """

    rule: dict[str, Any]
    splits: dict[str, str]

    @classmethod
    def of(cls, splits: Splits, rule: SplitRule) -> Self:
        """Remember a division."""
        by_digest = {record.digest: split for split, records in splits.records.items() for record in records}
        return cls(asdict(rule), by_digest)

    def is_same_data_set(self, scan: Scan) -> bool:
        """Whether a scan is of the same data set, which may have gained or lost some files."""
        known = self.splits.keys() & {record.digest for record in scan.labelled + scan.unlabelled}
        return 2 * len(known) > len(self.splits)

    def check_unseen(self, scan: Scan, splits: Splits, rule: SplitRule, scored: Sequence[str]) -> list[str]:
        """Refuse to score training images. Where the user's own split or ``test: 1`` asks for that, give a note."""
        seen = [
            (record.pair, split)
            for split in scored
            for record in splits.records[split]
            if self.splits.get(record.digest) == "train"
        ]
        if not seen:
            return []
        leak = f"the checkpoint was trained on {len(seen)} of the images to score, such as {seen[0][0].name}"
        asked_for = rule.test == 1 or all(pair.split == split for pair, split in seen)
        if self.is_same_data_set(scan) and not asked_for:
            raise OrdsegError(f"{leak}; use the data.split settings of its run's config.yaml")
        return [leak]
