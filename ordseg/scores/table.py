"""Every score's title, unit and direction. Checkpoints, reports and studies all look them up here."""

from typing import Literal, NamedTuple

Mode = Literal["min", "max"]


class Score(NamedTuple):
    """What a score means.

    Attributes:
        title: Its name for people.
        unit: A ``share`` from 0 to 1, a ``length`` in the unit of the pixels' spacing, ``steps`` along the order,
            or a plain ``number``.
        best: Whether its lowest or its highest value is the best.
    """

    title: str
    unit: Literal["share", "length", "steps", "number"]
    best: Mode

    @property
    def higher_is_better(self) -> bool:
        """The direction as torchmetrics states it."""
        return self.best == "max"


SCORES = {
    "dice": Score("Dice", "share", "max"),
    "dice_argmax": Score("Dice before decoding", "share", "max"),
    "jaccard": Score("Jaccard", "share", "max"),
    "sensitivity": Score("Sensitivity", "share", "max"),
    "specificity": Score("Specificity", "share", "max"),
    "precision": Score("Precision", "share", "max"),
    "npv": Score("NPV", "share", "max"),
    "rand_accuracy": Score("Rand accuracy", "share", "max"),
    "balanced_accuracy": Score("Balanced accuracy", "share", "max"),
    "pixel_accuracy": Score("Pixel accuracy", "share", "max"),
    "mean_step_error": Score("Mean error", "steps", "min"),
    "cs": Score("Contact surface", "share", "min"),
    "cs_argmax": Score("Contact surface before decoding", "share", "min"),
    "cs_truth": Score("Contact surface of the ground truth", "share", "min"),
    "valid_share": Score("Valid masks", "share", "max"),
    "valid_share_argmax": Score("Valid masks before decoding", "share", "max"),
    "changed_share": Score("Changed pixels", "share", "min"),
    "up": Score("Unimodal pixels", "share", "max"),
    "hd95": Score("HD95", "length", "min"),
    "mean_surface_distance": Score("Mean surface distance", "length", "min"),
    "loss": Score("Loss", "number", "min"),
}
"""By the keys of ``metrics.json``."""


def best_mode(logged_name: str) -> Mode | None:
    """Whether a logged value, such as ``val/dice``, should be low or high. None if it is not one of ours."""
    stage, _, name = logged_name.rpartition("/")
    if name in SCORES:
        return SCORES[name].best
    return SCORES["loss"].best if stage == "train" else None  # training logs only the terms of the loss
