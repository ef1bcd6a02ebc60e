"""Decoding for tensors."""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ordseg.decoding.decoder import Decoded, check_log_scale, make_valid
from ordseg.functional.tensor_counts import most_probable
from ordseg.functional.tensors import check_scores
from ordseg.order import ClassOrder
from ordseg.rules.rule_set import Rules
from ordseg.rules.validity import obeys


@overload
def decode_consistent(log_probs: Tensor, order: ClassOrder | Rules | None = None) -> Tensor: ...
@overload
def decode_consistent(log_probs: NDArray[Any], order: ClassOrder | Rules | None = None) -> NDArray[np.int64]: ...
def decode_consistent(log_probs: Any, order: ClassOrder | Rules | None = None) -> Any:
    """Label each pixel of a batch so that every mask is valid.

    A valid argmax comes back unchanged. :func:`ordseg.decoding.decode` does the same for one image without torch,
    and also says whether the result is the most probable valid mask.

    Args:
        log_probs: ``(N, K, *spatial)`` log-probabilities, or softmax logits, as a tensor or a NumPy array.
            ``-inf`` is fine; NaN is not.
        order: The rules, or a class order for its forbidden contacts; a chain by default.

    Returns:
        ``(N, *spatial)`` int64 labels, as the same kind of array on the same device. The search runs on the CPU.

    Example:
        >>> probs = torch.tensor([[0.9, 0.1, 0.0], [0.0, 0.4, 0.6]]).T.reshape(1, 3, 1, 2)
        >>> decode_consistent(probs.log())
        tensor([[[0, 1]]])
    """
    if isinstance(log_probs, np.ndarray):
        return decode_consistent(torch.from_numpy(np.require(log_probs, np.float32, ["C", "W"])), order).numpy()
    check_scores(log_probs, order.order if isinstance(order, Rules) else order)
    if log_probs.numel():
        low, high = torch.stack(log_probs.detach().aminmax()).tolist()
        check_log_scale(low, high, log_probs.flatten(2)[0, :, 0].tolist())
    rules = order if isinstance(order, Rules) else Rules.of_order(order or ClassOrder.chain(log_probs.shape[1]))
    argmax = most_probable(log_probs)
    return (stack_labels(decode_batch(argmax, log_probs, rules)) if len(argmax) else argmax).to(argmax.device).long()


def decode_batch(argmax: Tensor, log_probs: Tensor, rules: Rules) -> list[Decoded]:
    """Decode each image, for a caller who has the argmax. Scores leave their device only if their argmax is invalid."""
    masks = argmax.to("cpu", torch.uint8).contiguous().numpy()
    return [
        Decoded(labels) if obeys(labels, rules) else make_valid(labels, _as_array(scores), rules)
        for labels, scores in zip(masks, log_probs.detach(), strict=True)
    ]


def stack_labels(decoded: Sequence[Decoded]) -> Tensor:
    """The ``(N, *spatial)`` labels of decoded images."""
    return torch.from_numpy(np.stack([each.labels for each in decoded]))


def _as_array(scores: Tensor) -> NDArray[np.float32]:
    return scores.float().contiguous().cpu().numpy()
