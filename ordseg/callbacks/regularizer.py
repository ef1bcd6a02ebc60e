"""Loss terms as callbacks. Lightning's hooks cannot return a loss, so the training step asks for them."""

from abc import ABC, abstractmethod
from typing import Any, Literal

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from ordseg.callbacks.balance import MAX_WEIGHT, GradientBalance
from ordseg.callbacks.lookup import callbacks_of
from ordseg.callbacks.prediction import Prediction
from ordseg.errors import OrdsegError

Weight = float | Literal["auto"]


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
