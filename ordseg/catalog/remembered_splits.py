"""The split that a model was trained under, and what it may therefore be scored on."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from ordseg.catalog.division import Splits
from ordseg.catalog.patient_words import identifier
from ordseg.catalog.records import Record
from ordseg.catalog.scan import Scan
from ordseg.catalog.splits import SPLITS, SplitRule
from ordseg.catalog.twins import originals_of
from ordseg.errors import OrdsegError, short_list


@dataclass(frozen=True)
class RememberedSplits:
    """What a DataModule puts into a checkpoint. By default, nothing has been trained on.

    Attributes:
        rule: The fields of its :class:`SplitRule`.
        splits: The split of each image, by its digest.
        also_trained: The digests of the unlabelled images, and of those that earlier fits were trained on.
        sketches: By digest, enough of each of all those to know a copy of it. Format 1 has none.
        trained_groups: A hash of the name of each group that was wholly trained on.
    """

    rule: dict[str, Any] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    also_trained: list[str] = field(default_factory=list)
    sketches: dict[str, str] = field(default_factory=dict)
    trained_groups: list[str] = field(default_factory=list)

    @property
    def trained(self) -> set[str]:
        """The digests of all the images that the weights have learnt from."""
        return {digest for digest, split in self.splits.items() if split == "train"} | set(self.also_trained)

    def after_fit_on(self, scan: Scan, splits: Splits, rule: SplitRule) -> Self:
        """What there is to remember once the model has been trained on these too."""
        by_digest = {record.digest: split for split, records in splits.records.items() for record in records}
        others = self.trained | {record.digest for record in scan.unlabelled}
        also_trained = sorted(each for each in others if by_digest.get(each) != "train")
        sketches = self.sketches | scan.sketches
        kept = {digest: sketches[digest] for digest in (*by_digest, *also_trained) if digest in sketches}
        train, val, test = ({_group_key(record) for record in splits.records[split]} for split in SPLITS)
        groups = sorted((train - val - test - {""}) | set(self.trained_groups))
        return type(self)(asdict(rule), by_digest, also_trained, kept, groups)

    def divide(self, scan: Scan, rule: SplitRule, scored: str | None) -> Splits:
        """Divide a scan for this model.

        Args:
            scan: The data set.
            rule: The user's way to split it.
            scored: The split that is to be scored, or None for a fit.
        """
        if not self.splits:
            return Splits.of(scan, rule)
        known, trained_groups = self._with_copies_in(scan), set(self.trained_groups)
        same_patients = [record for record in scan.labelled if _group_key(record) in trained_groups]
        if not any(record.digest in known.splits for record in scan.labelled):
            # Two sets may well use the same identifiers. So they count only where that loses no image.
            others = {record.pair.group for record in scan.labelled} - {record.pair.group for record in same_patients}
            can_be_spared = not scored and len(others) >= len(SPLITS)
            same_patients = [record for record in same_patients if can_be_spared and not record.pair.split]
        also_trained = known.trained | {record.digest for record in same_patients}
        splits = replace(known, also_trained=sorted(also_trained)).divide_known(scan, rule, scored)

        held_out = splits.records["val"] + splits.records["test"]
        if groups := sorted({str(each.pair.group) for each in held_out if _group_key(each) in trained_groups}):
            doubt = (
                f"the checkpoint was trained on {short_list(groups)}; "
                "if those are the same patients here, the scores are too high"
            )
            return replace(splits, notes=[*splits.notes, doubt])
        return splits

    def _with_copies_in(self, scan: Scan) -> Self:
        """The same memory, in which images that were saved again, resized or mirrored stand for their originals."""
        present = {record.digest for record in scan.labelled}
        new, known = sorted(present - self.sketches.keys()), list(self.sketches)
        if not new or not known:
            return self
        splits, trained = dict(self.splits), self.trained
        for copy, original in originals_of([scan.sketches[each] for each in new], list(self.sketches.values())):
            if known[original] in trained:
                trained.add(new[copy])
            if known[original] in splits and known[original] not in present:
                splits[new[copy]] = splits.pop(known[original])
        return replace(self, splits=splits, also_trained=sorted(trained))

    def divide_known(self, scan: Scan, rule: SplitRule, scored: str | None) -> Splits:
        """:meth:`divide`, by the digests alone."""
        if rule.test == 1 and self._is_same_data_set(scan):  # The user has asked for the training images too.
            splits = Splits.of(scan, rule)
            return replace(splits, notes=splits.notes + self._trained_on(splits, ["test"]))

        own_rule = SplitRule(**self.rule)
        if not self._is_same_data_set(scan):
            has_own_split = any(record.pair.split for record in scan.labelled) or rule not in (own_rule, SplitRule())
            may_be_saved_again = not self.sketches and len(scan.labelled) == len(self.splits)
            if scored and not has_own_split and not may_be_saved_again:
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


def _group_key(record: Record) -> str:
    """Checkpoints are passed on, so they do not spell out the patients' names."""
    name = identifier((record.pair.group or "").rpartition("/")[2])
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:16] if name else ""
