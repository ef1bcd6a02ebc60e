"""The base losses. They compute in float32, and a fully ignored batch gives 0."""

import torch
from torch import Tensor
from torch.nn.functional import nll_loss

from ordseg.functional.tensors import at_least_float32, label_maps
from ordseg.functional.value_checks import check_labels, check_log_probabilities, check_probabilities
from ordseg.order import IGNORE


def cross_entropy(
    log_probs: Tensor, target: Tensor, class_weights: Tensor | None = None, *, validate_args: bool = True
) -> Tensor:
    """Compute the weighted mean of ``-log p[true class]`` over the pixels that are not ignored.

    Args:
        log_probs: ``(N, K, *spatial)`` log-probabilities.
        target: ``(N, *spatial)`` labels, 255 where ignored.
        class_weights: One weight per class.
        validate_args: Check the values, which waits for the device.

    Returns:
        The loss, as a scalar.

    Example:
        >>> cross_entropy(torch.full((1, 2, 1, 2), 0.5).log(), torch.tensor([[[1, 255]]]))
        tensor(0.6931)
    """
    target = label_maps("target", target, log_probs)
    if validate_args:
        check_log_probabilities(log_probs)
        check_labels(target, log_probs.shape[1], IGNORE)
    # On CUDA only the unreduced form is deterministic.
    total = nll_loss(at_least_float32(log_probs), target, class_weights, ignore_index=IGNORE, reduction="none").sum()
    return total / pixel_weights(target, class_weights).sum().clamp(min=1e-12)


def pixel_weights(target: Tensor, class_weights: Tensor | None) -> Tensor:
    """Each pixel's class weight, and 0 where it is ignored."""
    valid = target != IGNORE
    return valid.float() if class_weights is None else class_weights[target * valid] * valid


def soft_dice_loss(probs: Tensor, target: Tensor, *, validate_args: bool = True) -> Tensor:
    """Compute one minus the soft Dice of the whole batch, averaged over the classes that its truth holds.

    Args:
        probs: ``(N, K, *spatial)`` probabilities.
        target: ``(N, *spatial)`` labels, 255 where ignored.
        validate_args: Check the values, which waits for the device.

    Returns:
        The loss, as a scalar.

    Example:
        >>> soft_dice_loss(torch.full((1, 2, 1, 2), 0.5), torch.tensor([[[0, 1]]]))
        tensor(0.5000)
    """
    target = label_maps("target", target, probs)
    if validate_args:
        check_probabilities(probs)
        check_labels(target, probs.shape[1], IGNORE)
    p, labels = at_least_float32(probs).flatten(2), target.flatten(1)
    valid = (labels != IGNORE).unsqueeze(1)
    index = labels.unsqueeze(1) * valid

    def per_class(values: Tensor) -> Tensor:
        return p.new_zeros(len(p), 1, p.shape[1]).scatter_add(2, index, values).sum(dim=(0, 1))

    true = per_class(valid.to(p.dtype))
    overlap = per_class(p.gather(1, index) * valid)
    predicted = (p * valid).sum(dim=(0, 2))
    present = true > 0
    misses = torch.where(present, 1 - 2 * overlap / (true + predicted).clamp(min=1), 0)
    return misses.sum() / present.sum().clamp(min=1)
