"""Lightning callbacks: the regularizers, and the helpers of a run."""

from ordseg.callbacks.picture_logger import PictureLogger
from ordseg.callbacks.prediction import Prediction
from ordseg.callbacks.regularizer import Regularizer
from ordseg.callbacks.stopping import AnnealThenStop
from ordseg.callbacks.terms import CSDT, CSNP, O2, CriticalPixels
from ordseg.callbacks.total_loss import ordinal_loss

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
