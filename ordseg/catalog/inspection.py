"""``ordseg inspect``: finding a folder's classes and their order, and then planning as training does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ordseg.catalog.data_folder import DataFolder
from ordseg.catalog.discovery import Classes, discover_classes
from ordseg.catalog.division import Splits, with_what_names_say
from ordseg.catalog.group_column import AUTO, GIVEN
from ordseg.catalog.legends import find_legend
from ordseg.catalog.mask_files import MaskFiles
from ordseg.catalog.notes import notes_on
from ordseg.catalog.plan import Plan, make_plan, mask_evidence
from ordseg.catalog.reader import SampleReader
from ordseg.catalog.scan import Scan, scan_files
from ordseg.catalog.splits import SplitRule
from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.files.images import read_sample
from ordseg.files.masks import COLOUR, parse_code
from ordseg.files.pairing import Pair
from ordseg.order import ClassOrder
from ordseg.rules.declared import DeclaredRules
from ordseg.rules.learning import order_of_stack, stack_in
from ordseg.rules.ordering import Proposal, propose_order
from ordseg.rules.rule_set import Rules
from ordseg.sample import Sample


@dataclass(frozen=True)
class Inspection:
    """All that ``ordseg inspect`` knows. The classes are in their proposed order, outermost first."""

    folder: DataFolder
    reader: SampleReader
    scan: Scan
    splits: Splits
    proposal: Proposal
    plan: Plan
    notes: list[str]

    @property
    def order(self) -> ClassOrder:
        """The proposed order, with nothing allowed."""
        return self.plan.spec.order

    @property
    def allow(self) -> list[tuple[str, str]]:
        """The contacts that the order forbids and the training masks really have."""
        along_axes = self.rules.contacts[-self.scan.rank :]
        return self.order.named(
            pair for pair in self.order.forbidden_pairs if any(pair not in each for each in along_axes)
        )

    @property
    def rules(self) -> Rules:
        """The rules that were learnt."""
        assert self.plan.spec.rules is not None
        return self.plan.spec.rules


def inspect_folder(
    folder: DataFolder,
    order: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    group_by: str = AUTO,
) -> Inspection:
    """Find what a config would declare, and make the plan that training with that config makes.

    Args:
        folder: With its pairs.
        order: The chain, outermost first, as ``value`` or ``name=value``; ``a+b`` merges values.
        ignore: The values to ignore, in place of the proposed ones.
        group_by: As for the DataModule.
    """
    found = with_what_names_say(folder.found, SplitRule(), group_by)
    masks = MaskFiles(found.pairs)
    classes = _find_classes(masks, folder, order, ignore)
    names, codes, notes = classes.names, classes.codes, classes.notes
    as_found = ClassOrder.chain(names)
    reader = _reader(masks, as_found, codes)
    scan_with = partial(scan_files, found, in_processes=masks.are_many_and_small, finds_twins=group_by != GIVEN)
    scan = scan_with(reader)
    splits = Splits.of(scan, SplitRule())
    proposal = (
        Proposal(list(as_found.edges), classes.ordered, True) if classes.ordered else _propose(splits, reader, as_found)
    )

    # A config lists the classes outermost first. The background of per-class files has no file, and stays first.
    unsorted = ClassOrder.from_edges(names, proposal.edges)
    linked = {label for edge in proposal.edges for label in edge}
    old_labels = sorted(
        range(len(names)), key=lambda k: (not (masks.are_named_layers and k == 0), k not in linked, unsorted.depth[k])
    )
    proposed = ClassOrder.from_edges([names[k] for k in old_labels], unsorted.named(unsorted.edges))
    if not masks.are_named_layers:
        codes = replace(codes, classes=tuple(codes.classes[k] for k in old_labels))
    reader = _reader(masks, proposed, codes)
    if proposed.names != as_found.names:
        # Files of single classes are painted over each other, so in another order they give other labels.
        scan = scan_with(reader) if masks.are_layers else scan.relabelled(old_labels)
        splits = Splits.of(scan, SplitRule())

    plan = make_plan(scan, splits, reader, DeclaredRules(proposed))
    notes += splits.notes + splits.untrained_classes(proposed) + notes_on(scan, proposed)
    notes += [
        f"the {split} split is empty, so training will refuse; add images or groups, or see --group_by"
        for split, records in splits.records.items()
        if not records
    ]
    return Inspection(folder, reader, scan, splits, proposal, plan, notes)


def _find_classes(
    masks: MaskFiles, folder: DataFolder, order: Sequence[str] | None, ignore: Sequence[str] | None
) -> Classes:
    problems = (
        folder.found.problems + masks.problems
    )  # If the classes can be found, the scan reports these with the rest.
    if not masks.pairs:
        raise DataError(problems or ["no pair is left to read"])
    ignored = None if ignore is None else [parse_code(value) for value in ignore]
    try:
        legend = None if order or folder.threshold is not None else find_legend(folder.root)
        return discover_classes(masks, order, ignored, legend)
    except OrdsegError as error:
        raise DataError([*problems, str(error)]) from None


def _reader(masks: MaskFiles, order: ClassOrder, codes: LabelCodes) -> SampleReader:
    return SampleReader(_read_image, partial(masks.labels_of, order, codes), codes)


def _read_image(pair: Pair) -> Sample:
    return read_sample(pair.image_files)


def _propose(splits: Splits, reader: SampleReader, as_found: ClassOrder) -> Proposal:
    masks = mask_evidence(splits.to_learn_from, reader)
    if stack := stack_in(masks):
        return Proposal(list(order_of_stack(stack, as_found.names).edges), "as the layers are stacked", True)
    return propose_order(
        masks.contacts,
        np.sum([record.counts.edge_pixels for record in splits.to_learn_from], axis=0),
        by_value=all(group[0] < COLOUR for group in reader.codes.classes),
    )
