"""Lightning callbacks: the regularizers, and the helpers of a run."""

from ordseg.callbacks.picture_logger import PictureLogger
from ordseg.callbacks.regularizer import Prediction, Regularizer, ordinal_loss
from ordseg.callbacks.stopping import AnnealThenStop
from ordseg.callbacks.terms import CSDT, CSNP, O2, CriticalPixels

__all__ = [
    "CSDT",
    "CSNP",
    "O2",
    "AnnealThenStop",
    "CriticalPixels",
    "PictureLogger",
    "Prediction",
    "Regularizer",
    "ordinal_loss",
]
