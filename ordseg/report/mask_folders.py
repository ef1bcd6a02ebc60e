"""Scoring a folder of masks from any tool."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ordseg.catalog.layouts.by_name import match_among
from ordseg.catalog.layouts.patterns import (
    File,
    Pattern,
    Where,
    files_at,
    files_below,
    fitting,
    is_pattern,
    pictures_or_arrays,
)
from ordseg.catalog.soft_maps import with_threshold
from ordseg.errors import DataError, OrdsegError, naming
from ordseg.files.codes import LabelCodes, MaskLabels
from ordseg.files.images import read_sample
from ordseg.files.labels import labels_of
from ordseg.files.masks import Mask, read_mask
from ordseg.files.ownership import is_prediction
from ordseg.files.pairing import Found, Pair, fold_case, listed
from ordseg.files.parallel import map_in_processes, run_both
from ordseg.files.truth import read_masks
from ordseg.grid import check_same_shape
from ordseg.order import IGNORE
from ordseg.report.evaluation import Evaluation, Measured
from ordseg.sample import Labels, Pixels

_TAG = re.compile(
    r"(?<![^/])(pred|prediction)[-_ ](?=[^/]+$)"  # before the file's own name
    r"|(?<=[^/])[-_. ](pred|predicted|prediction|mask|label|seg|segmentation)$",
    re.IGNORECASE,
)


def evaluate_folders(
    evaluation: Evaluation,
    predictions: Path,
    predicted_codes: LabelCodes,
    truth: Path,
    true_codes: LabelCodes,
    images: Path | None = None,
    score_predictions: bool = False,
    threshold: float | None = None,
    masks_of_config: Where = None,
) -> list[str]:
    """Add each prediction and its truth to ``evaluation``. Returns notes; problems are raised together."""
    found = _pair_by_name(predictions, truth, evaluation.order.names, masks_of_config)
    found = found if threshold is None else with_threshold(found, threshold)
    masks = (mask for pair in found.pairs for _, mask in pair.mask_files)
    if not score_predictions and (own := list(filter(is_prediction, masks))):
        raise OrdsegError(
            f"{len(own)} of the true masks are ordseg's own predictions, such as {own[0]}; "
            "check the order of the two folders, or to compare two predictions, pass --score_predictions"
        )
    photos = {fold_case(str(stem)): path for stem, path in (listed(images) if images else ())}

    scorer = _Scorer(Evaluation(evaluation.rules, evaluation.pixel_size), predicted_codes, true_codes)

    def arrays(pair: Pair) -> tuple[Pixels | None, Labels, Labels]:
        photo, (true, guess, _) = photos.get(fold_case(pair.name)), scorer.read(pair)
        return read_sample([photo]).image if photo else None, true, guess.labels

    pairs, oddities = {pair.name: pair for pair in found.pairs}, Counter[str]()
    for measured, its_oddities in map_in_processes(scorer.measure, found.pairs, found.problems, "Scoring"):
        evaluation.add(measured, partial(arrays, pairs[measured.row.name]))
        oddities.update(its_oddities)
    if found.problems:
        raise DataError(found.problems)
    return found.notes + [f"{count:,} {what}" for what, count in oddities.items() if count]


def _pair_by_name(predictions: Path, truth: Path, class_names: Sequence[str], masks_of_config: Where) -> Found:
    """The truth may hold images that were not predicted, so a further word in its name may make it another's mask."""
    predicted = pictures_or_arrays(files_below(predictions))
    if not predicted:
        raise OrdsegError(f"{predictions}: it holds no masks")
    true, patterns = files_at(truth)
    true = true if patterns else _as_in_config(true, masks_of_config)
    true_names = {fold_case(file.stem) for file in true}
    predicted = [
        file if fold_case(file.stem) in true_names else file._replace(stem=_TAG.sub("", file.stem))
        for file in predicted
    ]
    with naming(truth):
        return match_among(predicted, true, "true masks have no prediction and are not scored", patterns, class_names)


def _as_in_config(files: list[File], masks: Where) -> list[File]:
    """Of a folder with several kinds of file, those that fit the end of the config's patterns, if any do."""
    chosen: list[File] = []
    for text in filter(is_pattern, [masks] if isinstance(masks, str) else masks or ()):
        pattern = Pattern.parse(text)
        parts = pattern.stem.split("/")
        ends = [Pattern("/".join(parts[start:]), pattern.suffix) for start in range(len(parts))]
        chosen += next(filter(None, (fitting(files, [end]) for end in ends if end.fixed_letters)), [])
    return sorted(set(chosen)) or files


@dataclass
class _Scorer:
    """What a worker process needs. A pair's ``image`` is the prediction."""

    evaluation: Evaluation
    predicted_codes: LabelCodes
    true_codes: LabelCodes

    def read(self, pair: Pair) -> tuple[Labels, MaskLabels, int]:
        """The true and the predicted labels, and how many true ones lie where the prediction has no data."""
        order = self.evaluation.order
        mask, masks = run_both(lambda: read_mask(pair.image), lambda: read_masks(pair))
        true, first = labels_of(masks, order, self.true_codes).labels, next(iter(masks.values()))
        check_same_shape(pair.image, mask.shape, first.path, true.shape)
        without_data = 0
        if mask.no_data is not None and not self.predicted_codes.claims(mask.no_data):
            no_data = mask.paint(mask.values == mask.no_data)
            without_data = int((true[no_data] != IGNORE).sum())
            true[no_data] = IGNORE
        try:
            return true, self.predicted_codes.to_labels(_in_palette_of(first, mask), guess=True), without_data
        except OrdsegError as error:
            indices = mask.values.max() < len(order)
            raise OrdsegError(f"{error}{'. If it holds class indices, pass --indices' if indices else ''}") from None

    def measure(self, pair: Pair) -> tuple[Measured, dict[str, int]]:
        true, guess, without_data = self.read(pair)
        measured = self.evaluation.measure(pair.name, true, guess.labels)
        # Otherwise a tool could better its score by declining the hard pixels.
        if skipped := np.count_nonzero(true != IGNORE) - measured.confusion.sum():
            raise OrdsegError(f"{pair.image}: it predicts the ignore value at {skipped:,} pixels; give each a class")
        return measured, {
            "predicted pixels of unclear class got the nearest": guess.unclear,
            "labelled pixels are not scored, since the predictions declare that they have no data": without_data,
        }


def _in_palette_of(truth: Mask, mask: Mask) -> Mask:
    """``mask`` with the truth's indices, where an optimiser has only shuffled their common palette."""
    if truth.palette is None or mask.palette is None:
        return mask
    used = np.unique(mask.values)
    same = (mask.palette[:, None] == truth.palette).all(axis=2)
    if same[used, used].all() or not same[used].any(axis=1).all():
        return mask
    return replace(mask, values=same.argmax(axis=1)[mask.values], palette=truth.palette)
