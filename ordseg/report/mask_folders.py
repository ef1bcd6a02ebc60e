"""Scoring a folder of masks from any tool."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import LabelCodes, MaskLabels
from ordseg.files.images import read_sample
from ordseg.files.labels import labels_of, read_masks
from ordseg.files.masks import Mask, read_mask
from ordseg.files.ownership import is_prediction
from ordseg.files.pairing import Found, Pair, fold_case, listed, match
from ordseg.files.parallel import map_in_processes, run_both
from ordseg.grid import check_same_shape
from ordseg.order import IGNORE
from ordseg.report.evaluation import Evaluation, Measured
from ordseg.sample import Labels, Pixels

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
    score_predictions: bool = False,
) -> list[str]:
    """Add each prediction and its truth to ``evaluation``. Returns notes; problems are raised together."""
    found = _pair_by_name(predictions, truth, evaluation.order.names)
    masks = (mask for pair in found.pairs for mask in pair.masks.values())
    if not score_predictions and (own := list(filter(is_prediction, masks))):
        raise OrdsegError(
            f"{len(own)} of the true masks are ordseg's own predictions, such as {own[0]}; "
            "check the order of the two folders, or to compare two predictions, pass --score_predictions"
        )
    photos = {fold_case(str(stem)): path for stem, path in (listed(images) if images else ())}

    scorer = _Scorer(Evaluation(evaluation.rules, evaluation.pixel_size), predicted_codes, true_codes)

    def arrays(pair: Pair) -> tuple[Pixels | None, Labels, Labels]:
        photo, (true, guess) = photos.get(fold_case(pair.name)), scorer.read(pair)
        return read_sample([photo]).image if photo else None, true, guess.labels

    pairs, unclear = {pair.name: pair for pair in found.pairs}, 0
    for measured, its_unclear in map_in_processes(scorer.measure, found.pairs, found.problems, "Scoring"):
        evaluation.add(measured, partial(arrays, pairs[measured.row.name]))
        unclear += its_unclear
    if found.problems:
        raise DataError(found.problems)
    return found.notes + ([f"{unclear:,} predicted pixels of unclear class got the nearest"] if unclear else [])


def _pair_by_name(predictions: Path, truth: Path, class_names: Sequence[str]) -> Found:
    """The truth may hold images that were not predicted, so a further word in its name may make it another's mask."""
    predicted, true = listed(predictions), listed(truth)
    if not predicted:
        raise OrdsegError(f"{predictions}: it holds no masks")
    true_names = {fold_case(str(stem)) for stem, _ in true}
    predicted = [
        (stem if fold_case(str(stem)) in true_names else stem.with_name(_TAG.sub("", stem.name) or stem.name), path)
        for stem, path in predicted
    ]
    return match(predicted, true, "true masks have no prediction and are not scored", class_names)


@dataclass
class _Scorer:
    """What a worker process needs. A pair's ``image`` is the prediction."""

    evaluation: Evaluation
    predicted_codes: LabelCodes
    true_codes: LabelCodes

    def read(self, pair: Pair) -> tuple[Labels, MaskLabels]:
        order = self.evaluation.order
        mask, masks = run_both(lambda: read_mask(pair.image), lambda: read_masks(pair.masks))
        true, first = labels_of(masks, order, self.true_codes).labels, next(iter(masks.values()))
        check_same_shape(pair.image, mask.shape, first.path, true.shape)
        try:
            return true, self.predicted_codes.to_labels(_in_palette_of(first, mask), guess=True)
        except OrdsegError as error:
            indices = mask.values.max() < len(order)
            raise OrdsegError(f"{error}{'. If it holds class indices, pass --indices' if indices else ''}") from None

    def measure(self, pair: Pair) -> tuple[Measured, int]:
        true, guess = self.read(pair)
        measured = self.evaluation.measure(pair.name, true, guess.labels)
        # Otherwise a tool could better its score by declining the hard pixels.
        if skipped := np.count_nonzero(true != IGNORE) - measured.confusion.sum():
            raise OrdsegError(f"{pair.image}: it predicts the ignore value at {skipped:,} pixels; give each a class")
        return measured, guess.unclear


def _in_palette_of(truth: Mask, mask: Mask) -> Mask:
    """``mask`` with the truth's indices, where an optimiser has only shuffled their common palette."""
    if truth.palette is None or mask.palette is None:
        return mask
    used = np.unique(mask.values)
    same = (mask.palette[:, None] == truth.palette).all(axis=2)
    if same[used, used].all() or not same[used].any(axis=1).all():
        return mask
    return replace(mask, values=same.argmax(axis=1)[mask.values], palette=truth.palette)
