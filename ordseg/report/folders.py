"""Scoring a folder of masks from any tool."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.files.images import read_image
from ordseg.files.masks import Mask, read_mask
from ordseg.files.pairing import Pair, fold_case, listed, match
from ordseg.files.reading import both, check_size, labels_of, read_all
from ordseg.order import IGNORE
from ordseg.report.evaluation import Evaluation, Measured

_TAG = re.compile(
    r"^(pred|prediction)[-_ ]|[-_. ](pred|predicted|prediction|mask|label|seg|segmentation)$", re.IGNORECASE
)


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
        mask, masks = both(lambda: read_mask(pair.image), lambda: {t: read_mask(p) for t, p in pair.masks.items()})
        true, first = labels_of(masks, evaluation.order, true_codes).labels, next(iter(masks.values()))
        check_size(mask.shape, true.shape, pair.image, first.path)
        try:
            guess = predicted_codes.decode(_in_palette_of(first, mask), guess=True)
        except OrdsegError as error:
            indices = mask.values.max() < len(evaluation.order)
            raise OrdsegError(f"{error}{'. If it holds class indices, pass --indices' if indices else ''}") from None
        unclear.append(guess.strays)
        photo = photos.get(fold_case(pair.name))
        measured = evaluation.measure(pair.name, true, guess.labels, partial(read_image, photo) if photo else None)
        # Otherwise a tool could better its score by declining the hard pixels.
        if skipped := np.count_nonzero(true != IGNORE) - measured.confusion.sum():
            raise OrdsegError(f"{pair.image}: it predicts the ignore value at {skipped:,} pixels; give each a class")
        return measured

    unclear: list[int] = []
    for measured in read_all(measure, found.pairs, found.problems, "Scoring"):
        evaluation.add(measured)
    if found.problems:
        raise DataError(found.problems)
    return found.notes + (
        [f"{sum(unclear):,} predicted pixels of unclear class got the nearest"] if any(unclear) else []
    )


def _in_palette_of(truth: Mask, mask: Mask) -> Mask:
    """``mask`` with the truth's indices, where an optimiser has only shuffled their common palette."""
    if truth.palette is None or mask.palette is None:
        return mask
    used = np.unique(mask.values)
    same = (mask.palette[:, None] == truth.palette).all(axis=2)
    if same[used, used].all() or not same[used].any(axis=1).all():
        return mask
    return replace(mask, values=same.argmax(axis=1)[mask.values], palette=truth.palette)
