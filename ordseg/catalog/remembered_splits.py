"""The split that a model was trained under, and what it may therefore be scored on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from ordseg.catalog.division import Splits
from ordseg.catalog.scan import Scan
from ordseg.catalog.splits import SplitRule
from ordseg.errors import OrdsegError


@dataclass(frozen=True)
class RememberedSplits:
    """What a DataModule puts into a checkpoint. By default, nothing has been trained on.

    Attributes:
        rule: The fields of its :class:`SplitRule`.
        splits: The split of each image, by its digest.
        also_trained: The digests of the unlabelled images, and of those that earlier fits were trained on.
    """

    rule: dict[str, Any] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    also_trained: list[str] = field(default_factory=list)

    @property
    def trained(self) -> set[str]:
        """The digests of all the images that the weights have learnt from."""
        return {digest for digest, split in self.splits.items() if split == "train"} | set(self.also_trained)

    def after_fit_on(self, scan: Scan, splits: Splits, rule: SplitRule) -> Self:
        """What there is to remember once the model has been trained on these too."""
        by_digest = {record.digest: split for split, records in splits.records.items() for record in records}
        others = self.trained | {record.digest for record in scan.unlabelled}
        return type(self)(asdict(rule), by_digest, sorted(each for each in others if by_digest.get(each) != "train"))

    def divide(self, scan: Scan, rule: SplitRule, scored: str | None) -> Splits:
        """Divide a scan for this model.

        Args:
            scan: The data set.
            rule: The user's way to split it.
            scored: The split that is to be scored, or None for a fit.
        """
        if not self.splits:
            return Splits.of(scan, rule)
        if rule.test == 1:  # The user has asked for every image.
            splits = Splits.of(scan, rule)
            return replace(splits, notes=splits.notes + self._trained_on(splits, ["test"]))

        own_rule = SplitRule(**self.rule)
        if not self._is_same_data_set(scan):
            has_own_split = any(record.pair.split for record in scan.labelled) or rule not in (own_rule, SplitRule())
            if scored and not has_own_split:
                return Splits.of(scan, replace(rule, test=1), trained=self.trained).all_as(scored)
            return Splits.of(scan, rule, trained=self.trained)
        if rule == own_rule:
            return Splits.of(scan, rule, self.splits, self.trained)

        asked_for = Splits.of(scan, rule)
        if leak := self._trained_on(asked_for, [scored] if scored else ["val", "test"]):
            raise OrdsegError(f"{leak[0]}; use the data.split settings of its run's config.yaml")
        return asked_for

    def _is_same_data_set(self, scan: Scan) -> bool:
        """Whether a scan is of the same data set, which may have gained or lost some files."""
        known = self.splits.keys() & {record.digest for record in scan.labelled + scan.unlabelled}
        return 2 * len(known) > len(self.splits)

    def _trained_on(self, splits: Splits, scored: Sequence[str]) -> list[str]:
        trained = self.trained
        seen = [record.pair.name for split in scored for record in splits.records[split] if record.digest in trained]
        return [f"the checkpoint was trained on {len(seen)} of the images to score, such as {seen[0]}"] if seen else []
