"""A term's weight without a search."""

from typing import Any

import torch
from lightning import Trainer
from torch import Tensor

MAX_WEIGHT = 1e4
"""The top of the paper's grid. A term's gradient can be exactly zero, so the ratio needs a cap."""

_INTERVAL = 8  # A measurement costs two short backward passes, and the ratio drifts slowly.
_SMOOTHING = 0.7


class GradientBalance:
    """Keeps a term's gradient at the logits at a share of the base loss's, by running means of both norms."""

    def __init__(self) -> None:
        self._norms: Tensor | None = None

    def weight(
        self, trainer: Trainer, term: Tensor, base_loss: Tensor, logits: Tensor, share: float, cap: float
    ) -> Tensor:
        """The weight, equal on all ranks. It is 0 until the term has had a gradient."""
        due = self._norms is None or trainer.global_step < _INTERVAL or trainer.global_step % _INTERVAL == 0
        if due and trainer.training and logits.requires_grad:
            norms = torch.stack([_gradient_norm(loss, logits) for loss in (base_loss, term)])
            norms = trainer.strategy.reduce(norms.nan_to_num(0, 0, 0), reduce_op="mean")
            before = norms if self._norms is None else self._norms.to(norms, non_blocking=True)
            # A batch that gives the term nothing to do says nothing about its scale.
            blended = torch.where(before[1] > 0, norms.lerp(before, _SMOOTHING), norms)
            self._norms = torch.where(norms[1] > 0, blended, before)
        if self._norms is None:
            return logits.new_zeros(())
        self._norms = self._norms.to(logits.device, non_blocking=True)
        base, own = self._norms
        return torch.where(own > 0, (share * base / own).clamp(max=cap), 0)

    def state_dict(self) -> dict[str, Any]:
        """The running means."""
        return {} if self._norms is None else {"norms": self._norms}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The inverse of :meth:`state_dict`."""
        self._norms = state.get("norms")


def _gradient_norm(loss: Tensor, logits: Tensor) -> Tensor:
    if not loss.requires_grad:
        return logits.new_zeros(())
    (gradient,) = torch.autograd.grad(loss, logits, retain_graph=True, materialize_grads=True)
    return gradient.square().sum().sqrt()
