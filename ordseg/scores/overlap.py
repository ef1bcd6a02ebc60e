"""Dice, and the other scores that follow from a confusion matrix."""

import numpy as np
from numpy.typing import NDArray

from ordseg.order import ClassOrder
from ordseg.scores.counting import Counts


def class_dice(confusion: Counts) -> NDArray[np.float64]:
    """Each class's Dice: NaN for a class in neither truth nor prediction."""
    pixels = confusion.sum(axis=0) + confusion.sum(axis=1)
    return np.where(pixels > 0, 2 * confusion.diagonal() / np.maximum(pixels, 1), np.nan)


def class_scores(confusion: Counts) -> dict[str, NDArray[np.float64]]:
    """Each measure per class: NaN for a class in neither truth nor prediction, and 0 for any other 0/0."""
    tp = confusion.diagonal()
    fp, fn = confusion.sum(axis=0) - tp, confusion.sum(axis=1) - tp
    tn = confusion.sum() - tp - fp - fn

    def ratio(part: Counts, rest: Counts) -> NDArray[np.float64]:
        return np.where(tp + fp + fn > 0, part / (part + rest).clip(min=1), np.nan)

    sensitivity, specificity = ratio(tp, fn), ratio(tn, fp)
    return {
        "dice": class_dice(confusion),
        "jaccard": ratio(tp, fp + fn),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": ratio(tp, fp),
        "npv": ratio(tn, fn),
        "rand_accuracy": ratio(tp + tn, fp + fn),
        "balanced_accuracy": (sensitivity + specificity) / 2,
    }


def mean_scores(confusion: Counts, order: ClassOrder) -> dict[str, float]:
    """Each measure averaged over the classes that occur, pixel accuracy, and the mean error in steps."""
    pixels = max(int(confusion.sum()), 1)
    means = {
        name: float(np.nanmean(values)) if confusion.any() else 0.0 for name, values in class_scores(confusion).items()
    }
    return means | {
        "pixel_accuracy": float(confusion.trace() / pixels),
        "mean_step_error": float((confusion * order.distance).sum() / pixels),
    }
