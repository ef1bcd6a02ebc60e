"""Loss terms as callbacks. Lightning's hooks cannot return a loss, so the training step asks for them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from ordseg.callbacks.balance import MAX_WEIGHT, GradientBalance
from ordseg.callbacks.lookup import callbacks_of, data_of, trainer_of
from ordseg.errors import OrdsegError
from ordseg.functional import cross_entropy
from ordseg.functional.heads import Head
from ordseg.functional.tensors import at_least_float32, check_pixels, check_scores, without_autocast
from ordseg.order import IGNORE, UNLABELLED, ClassOrder

Weight = float | Literal["auto"]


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
        check_pixels("the mask", mask, logits)
        logits, mask = at_least_float32(logits), mask.long()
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


class Regularizer(Callback, ABC):
    """Adds ``weight * term`` to the training loss. Override :meth:`term` to write your own.

    Args:
        weight: A number, or ``auto`` to keep the term's gradient at a fixed share of the base loss's. With
            ``auto``, contacts that the training masks really have are allowed, so that no band is painted.
        warmup_steps: The weight grows from 0 to its full value over this many optimizer steps.
        share: That share, for ``weight="auto"``.
        max_weight: The cap on an automatic weight, which otherwise grows as the term is satisfied.

    Example:
        >>> class Entropy(Regularizer):
        ...     def term(self, prediction):
        ...         return -(prediction.probs * prediction.log_probs).sum(dim=1).mean()
        >>> Entropy(weight=0.1).name
        'entropy'
    """

    def __init__(
        self, weight: Weight = "auto", warmup_steps: int = 0, share: float = 0.1, max_weight: float = MAX_WEIGHT
    ) -> None:
        if weight != "auto" and (isinstance(weight, str) or not weight >= 0):
            raise OrdsegError(f"weight={weight!r} must be 'auto' or a number of at least 0")
        if warmup_steps < 0 or min(share, max_weight) <= 0:
            raise OrdsegError("warmup_steps must not be negative, and share and max_weight must be positive")
        self.weight, self.warmup_steps, self.share = weight, warmup_steps, share
        self.max_weight = max_weight
        self._balance = GradientBalance()

    @abstractmethod
    def term(self, prediction: Prediction) -> Tensor:
        """Compute the penalty of a batch.

        Args:
            prediction: The batch after the network and its head.

        Returns:
            The unweighted penalty, as a scalar.
        """

    @property
    def name(self) -> str:
        """The term's name in logs."""
        return type(self).__name__.lower()

    def current_weight(self, trainer: Trainer, term: Tensor, base_loss: Tensor, logits: Tensor) -> Tensor | float:
        """The weight for this step."""
        ramp = min(1, trainer.global_step / self.warmup_steps) if self.warmup_steps else 1
        if self.weight != "auto":
            return ramp * self.weight
        return ramp * self._balance.weight(trainer, term, base_loss, logits, self.share, self.max_weight)

    def __repr__(self) -> str:
        plain = {k: v for k, v in vars(self).items() if k[0] != "_" and isinstance(v, str | int | float)}
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in plain.items())})"

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # Numbered, since settings that change during training must not change the key.
        self._position = [each for each in callbacks_of(trainer, Regularizer) if type(each) is type(self)].index(self)

    @property
    def state_key(self) -> str:
        return f"{type(self).__qualname__}{getattr(self, '_position', id(self))}"

    def state_dict(self) -> dict[str, Any]:
        return self._balance.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._balance.load_state_dict(state_dict)


def regularized(
    module: LightningModule, prediction: Prediction, base: dict[str, Tensor], observed_order: ClassOrder | None
) -> dict[str, Tensor]:
    """Add the trainer's regularizers to a batch's losses. In a training step they are all logged, with the weights.

    Args:
        module: The module whose step this is.
        prediction: The batch.
        base: Its supervised losses by name.
        observed_order: The order with the training masks' real contacts allowed, for the automatic weights.

    Returns:
        The ``base`` losses, each regularizer's unweighted term, and under ``loss`` their weighted sum.
    """
    total = base_loss = torch.stack(list(base.values())).sum()
    terms: dict[str, Tensor] = dict(base)
    weights: dict[str, Tensor | float] = {}
    trainer = trainer_of(module)
    regularizers = callbacks_of(trainer, Regularizer)
    sparing = prediction.with_order(observed_order) if regularizers and observed_order else prediction
    for regularizer in regularizers:
        name = regularizer.name + (f"_{len(terms)}" if regularizer.name in terms else "")
        with without_autocast(prediction.logits):
            terms[name] = regularizer.term(sparing if regularizer.weight == "auto" else prediction)
        weights[name] = regularizer.current_weight(module.trainer, terms[name], base_loss, prediction.logits)
        total = total + weights[name] * terms[name]
    terms["loss"] = total
    if trainer and trainer.training:
        logged = {f"train/{name}": term for name, term in terms.items()}
        module.log_dict(logged | {f"weight/{name}": weight for name, weight in weights.items()}, batch_size=1)
    return terms


def ordinal_loss(module: LightningModule, logits: Tensor, target: Tensor, order: ClassOrder | None = None) -> Tensor:
    """Compute cross-entropy plus the weighted term of each regularizer among the trainer's callbacks.

    This is the whole loss of a training step in a LightningModule of your own.

    Args:
        module: The module whose step this is.
        logits: ``(N, K, *spatial)``, before the softmax.
        target: ``(N, *spatial)`` labels, 255 where ignored.
        order: The class order; a chain by default.

    Returns:
        The loss, as a scalar.

    Example:
        >>> ordinal_loss(LightningModule(), torch.zeros(1, 4, 2, 3), torch.zeros(1, 2, 3))
        tensor(1.3863)
    """
    check_scores(logits, order)
    prediction = Prediction.of(logits, target, Head(order or ClassOrder.chain(logits.shape[1])))
    base = {"cross_entropy": cross_entropy(prediction.log_probs, prediction.target)}
    data = data_of(trainer_of(module))
    observed_order = data.spec.observed_order if data and data.order == prediction.order else None
    return regularized(module, prediction, base, observed_order)["loss"]
