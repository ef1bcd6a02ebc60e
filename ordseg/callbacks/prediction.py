"""What every loss term is given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from torch import Tensor

from ordseg.functional.heads import Head
from ordseg.functional.tensors import at_least_float32, label_maps
from ordseg.order import IGNORE, UNLABELLED, ClassOrder


@dataclass(frozen=True)
class Prediction:
    """One training batch after the network and its head. Everything is computed once, in float32.

    Attributes:
        logits: The network's output.
        log_probs: ``(N, K, *spatial)``.
        target: ``(N, *spatial)`` labels, 255 wherever there is no truth.
        valid: The pixels that terms without labels should count. Those of unlabelled images are among them.
        order: The class order.

    Example:
        >>> import torch
        >>> prediction = Prediction.of(torch.zeros(1, 4, 1, 2), torch.tensor([[[0, 255]]]), Head(ClassOrder.chain(4)))
        >>> prediction.probs[0, 0], prediction.valid
        (tensor([[0.2500, 0.2500]]), tensor([[[ True, False]]]))
    """

    logits: Tensor
    log_probs: Tensor
    target: Tensor
    valid: Tensor
    order: ClassOrder

    @classmethod
    def of(cls, logits: Tensor, mask: Tensor, head: Head) -> Self:
        """From a network's output and the batch's mask."""
        logits, mask = at_least_float32(logits), label_maps("the mask", mask, logits)
        return cls(
            logits,
            head.log_probs(logits),
            mask.masked_fill(mask == UNLABELLED, IGNORE),
            mask != IGNORE,
            head.order,
        )

    @cached_property
    def probs(self) -> Tensor:
        """``(N, K, *spatial)`` probabilities."""
        return self.log_probs.exp()

    def with_order(self, order: ClassOrder) -> Self:
        """The same tensors with another order."""
        other = replace(self, order=order)
        vars(other)["probs"] = self.probs
        return other
