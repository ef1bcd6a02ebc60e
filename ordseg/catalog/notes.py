"""What is odd about a data set without stopping a run. ``inspect`` and training say the same."""

from collections import defaultdict

from ordseg.catalog.records import STRIPE_SHARE
from ordseg.catalog.scan import Scan
from ordseg.errors import short_list
from ordseg.order import ClassOrder


def notes_on(scan: Scan, order: ClassOrder) -> list[str]:
    """Sentences about unused files, unclear pixels, predictions, copies and faulty edges."""
    notes = list(scan.notes)
    if unclear := [record for record in scan.labelled if record.counts.unclear]:
        total = sum(record.counts.unclear for record in unclear)
        names = short_list(record.pair.name for record in unclear)
        notes.append(f"{total:,} stray or blended pixels of unclear class are ignored, in {names}")

    if gaps := [record for record in scan.labelled if record.no_data]:
        names = short_list(record.pair.name for record in gaps)
        notes.append(f"{sum(record.no_data for record in gaps):,} pixels have no data and are ignored, in {names}")

    if predicted := [record.pair.name for record in scan.labelled if record.is_prediction]:
        notes.append(
            f"{len(predicted)} masks are ordseg's own predictions, which serve for training alone unless "
            f"split.score_predictions is set: {short_list(predicted)}"
        )
    copies = {key for record, key in zip(scan.labelled, scan.twin_keys, strict=False) if key != record.digest}
    if copies:
        first = min(copies)
        names = short_list(
            record.pair.name for record, key in zip(scan.labelled, scan.twin_keys, strict=False) if key == first
        )
        notes.append(f"{len(copies)} sets of images are nearly identical, and each stays together, such as {names}")

    faulty = defaultdict(list)
    for record in scan.labelled:
        for side, shares in record.counts.stripes.items():
            if shares[order.cost > 0].sum() > STRIPE_SHARE:
                faulty[side].append(record.pair.name)
    for side, striped in faulty.items():
        notes.append(
            f"the {side} of {len(striped)} masks looks faulty, a stripe of forbidden contacts along the edge: "
            f"{short_list(striped)}"
        )
    return notes
