"""Scoring a folder of masks from any tool."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.files.images import read_image
from ordseg.files.masks import read_mask
from ordseg.files.pairing import Pair, fold_case, listed, match
from ordseg.files.reading import both, check_size, labels_of, read_all
from ordseg.order import IGNORE
from ordseg.report.evaluation import Evaluation, Measured

_TAG = re.compile(r"[-_. ](pred|predicted|prediction|mask|seg)$", re.IGNORECASE)


def evaluate_folders(
    evaluation: Evaluation,
    predictions: Path,
    predicted_codes: LabelCodes,
    truth: Path,
    true_codes: LabelCodes,
    images: Path | None = None,
) -> list[str]:
    """Add each prediction and its truth to ``evaluation``. Returns notes; problems are raised together."""
    predicted = [(stem.with_name(_TAG.sub("", stem.name) or stem.name), path) for stem, path in listed(predictions)]
    if not predicted:
        raise OrdsegError(f"{predictions}: it holds no masks")
    found = match(predicted, listed(truth), "true masks have no prediction and are not scored")
    photos = {fold_case(str(stem)): path for stem, path in (listed(images) if images else ())}

    def measure(pair: Pair) -> Measured:
        guess, true = both(
            lambda: predicted_codes.decode(read_mask(pair.image)),
            lambda: labels_of({t: read_mask(p) for t, p in pair.masks.items()}, evaluation.order, true_codes).labels,
        )
        check_size(guess.labels.shape, true.shape, pair.image, next(iter(pair.masks.values())))
        photo = photos.get(fold_case(pair.name))
        measured = evaluation.measure(pair.name, true, guess.labels, partial(read_image, photo) if photo else None)
        # Otherwise a tool could better its score by declining the hard pixels.
        if (skipped := np.count_nonzero(true != IGNORE) - measured.confusion.sum()) > guess.strays:
            raise OrdsegError(f"{pair.image}: it predicts the ignore value at {skipped:,} pixels; give each a class")
        return measured

    for measured in read_all(measure, found.pairs, found.problems, "Scoring"):
        evaluation.add(measured)
    if found.problems:
        raise DataError(found.problems)
    return found.notes
