"""Refusing an image whose values are on another scale than the batches that a model has learnt from."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ordseg.catalog.familiar import FAR_OUTSIDE
from ordseg.errors import OrdsegError

_FLOATS_FAR_NARROWER = 100
_BYTES_FAR_NARROWER = 4

_DECLARE = (
    "declare what your loader did to the files' values, as normalization=Normalization(scale=1 / 255) for the "
    "module or Predictor.from_checkpoint, or as --scale, --mean and --std"
)
_CORRECT = "give images in the values of the training files, or declare just what your loader really did to them"


def check_range(images: Tensor, inputs: Tensor, trained: Tensor, declared_std: Sequence[float] | None) -> None:
    """Raise if ``inputs`` lie far outside the range of training, or can fill only a sliver of it.

    Args:
        images: ``(N, C, *spatial)`` values as they were given.
        inputs: The same as the network would get them.
        trained: The lowest and the highest input in training.
        declared_std: What each channel of ``images`` was divided by, if the user has declared that.
    """
    low, high = trained.tolist()
    width = high - low
    # By channel, since means that differ between the channels would make a flat image look wide.
    other_axes = [0, *range(2, inputs.ndim)]
    values = inputs.float()
    lows, highs = values.amin(other_axes), values.amax(other_axes)
    own_low, own_high = float(lows.min()), float(highs.max())

    far_outside = own_low < low - FAR_OUTSIDE * width or own_high > high + FAR_OUTSIDE * width
    if images.dtype == torch.uint8:  # Bytes may be a blank picture, so what counts is all that they could hold.
        far_narrower = 255 / min(declared_std or [1]) < width / _BYTES_FAR_NARROWER
    else:  # 16 bits may be a dark picture, but fractions this close together were scaled down.
        far_narrower = images.is_floating_point() and 0 < (highs - lows).max() < width / _FLOATS_FAR_NARROWER
    if far_outside or far_narrower:
        raise OrdsegError(
            f"{'once normalised as declared, ' if declared_std else ''}its values run from {own_low:g} to "
            f"{own_high:g}, but the model was trained on batches from {low:g} to {high:g}; "
            f"{_CORRECT if declared_std else _DECLARE}"
        )
