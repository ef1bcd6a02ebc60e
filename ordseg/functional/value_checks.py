"""The checks behind ``validate_args``. They read values, and so wait for the device."""

import torch
from torch import Tensor

from ordseg.errors import OrdsegError
from ordseg.order import IGNORE

_ROUNDING = 0.02  # bfloat16 has two to three digits


def _can_be_read(values: Tensor) -> bool:
    return bool(values.numel()) and not torch.compiler.is_compiling()


def check_probabilities(probs: Tensor) -> None:
    """Raise if values that should be probabilities are logits or log-probabilities."""
    if _can_be_read(probs):
        low, high = torch.stack(probs.detach().aminmax()).tolist()
        if low < -_ROUNDING or high > 1 + _ROUNDING:
            raise OrdsegError(
                f"expected probabilities, but the values run from {low:g} to {high:g}; "
                "pass logits.softmax(dim=1), or log_probs.exp()"
            )


def check_log_probabilities(log_probs: Tensor) -> None:
    """Raise unless ``(N, K, *spatial)`` values are the logarithms of probabilities."""
    if _can_be_read(log_probs) and log_probs.detach().float().logsumexp(dim=1).abs().amax() > _ROUNDING:
        raise OrdsegError("expected log-probabilities; pass logits.log_softmax(dim=1), or probs.log()")


def check_labels(labels: Tensor, num_classes: int, ignore_index: int | None) -> None:
    """Raise unless each label is a class or ``ignore_index``, and the labels are not one-hot."""
    if not _can_be_read(labels):
        return
    low, high = torch.stack((labels.byte() if labels.dtype == torch.bool else labels).aminmax()).tolist()
    if low >= 0 and high == ignore_index == IGNORE:
        # Adding 1 to a byte turns 255 into 0, so that one quick pass finds the highest of the other labels.
        high = int((labels.byte() + 1).amax()) - 1
    if low < 0 or high >= num_classes:
        values = labels.long()
        wrong = (values < 0) | (values >= num_classes)
        wrong = wrong if ignore_index is None else wrong & (values != ignore_index)
        if wrong.any():
            raise OrdsegError(
                f"label {int(values[wrong][0])} is neither one of the {num_classes} classes "
                f"nor ignore_index={ignore_index}"
            )
    for axis in (1, -1) if labels.ndim > 3 and high == 1 else ():
        if labels.shape[axis] == num_classes and (labels.sum(dim=axis) == 1).all():
            raise OrdsegError(f"the labels are one-hot, and would be read as a volume; pass labels.argmax(dim={axis})")
