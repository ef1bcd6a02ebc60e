"""Decoding for tensors."""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ordseg.decoding import remove_forbidden_contacts
from ordseg.errors import OrdsegError
from ordseg.functional.tensor_counts import most_probable
from ordseg.functional.tensors import check_scores
from ordseg.order import ClassOrder


def decode_consistent(log_probs: Tensor, order: ClassOrder | None = None) -> Tensor:
    """Label each pixel so that no two neighbours form a forbidden contact.

    A consistent argmax comes back unchanged. On a chain the result is the most probable consistent labelling,
    also with allowed contacts as long as each class may touch one unbroken range of classes. That holds while no
    connected region of forbidden contacts needs over ``mincut.MAX_NODES`` graph nodes, which takes noise. Beyond
    that, and on every other order, the result is consistent but need not be the most probable.

    Args:
        log_probs: ``(N, K, *spatial)`` log-probabilities, or softmax logits. ``-inf`` is fine; NaN is not.
        order: The class order; a chain by default.

    Returns:
        ``(N, *spatial)`` int64 labels on the same device. The search itself runs on the CPU.

    Example:
        >>> probs = torch.tensor([[0.9, 0.1, 0.0], [0.0, 0.4, 0.6]]).T.reshape(1, 3, 1, 2)
        >>> decode_consistent(probs.log())
        tensor([[[0, 1]]])
    """
    check_scores(log_probs, order)
    if log_probs.numel() and log_probs.amax().isnan():
        raise OrdsegError("the log-probabilities hold NaN, so no labelling is the most probable")
    return make_consistent(most_probable(log_probs), log_probs, order or ClassOrder.chain(log_probs.shape[1])).long()


def make_consistent(argmax: Tensor, log_probs: Tensor, order: ClassOrder) -> Tensor:
    """:func:`decode_consistent` for a caller who has the argmax already, in any integer type."""
    if not order.forbidden_pairs:
        return argmax
    decoded = argmax.to("cpu", torch.uint8, copy=True).contiguous()
    for labels, scores in zip(decoded.numpy(), log_probs.detach(), strict=True):
        labels[...] = remove_forbidden_contacts(labels, partial(_as_array, scores), order)
    return decoded.to(argmax)


def _as_array(scores: Tensor) -> NDArray[np.float32]:
    return scores.float().cpu().numpy()
