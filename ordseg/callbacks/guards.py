"""Callbacks that keep a run sound."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from ordseg.callbacks.lookup import logging_interval
from ordseg.errors import OrdsegError


class FiniteLoss(Callback):
    """Stops at a non-finite loss, and names the term that went first.

    The flags stay on the device, and are read only when Lightning logs and before anything is saved.
    """

    def __init__(self) -> None:
        self._names: list[str] = []
        self._since: Tensor | None = None

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *args: Any) -> None:
        terms = {name: term for name, term in (outputs or {}).items() if torch.is_tensor(term) and not term.ndim}
        if not terms:
            return
        bad = ~torch.stack(list(terms.values())).isfinite()
        if self._since is None or self._names != list(terms):
            self._names, self._since = list(terms), torch.zeros_like(bad, dtype=torch.int64)
        self._since += bad | (self._since > 0)
        if trainer.is_last_batch or trainer.global_step % logging_interval(trainer) == 0:
            self._check(trainer)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._check(trainer)

    def _check(self, trainer: Trainer) -> None:
        if self._since is None:
            return
        steps = trainer.strategy.reduce(self._since.clone(), reduce_op="max").tolist()
        if max(steps):
            first = [name for name, count in zip(self._names, steps, strict=True) if count == max(steps)]
            raise OrdsegError(
                f"the loss term {' and '.join(name for name in first if name != 'loss') or 'loss'} is not finite; "
                "lower its weight or the learning rate. Saved checkpoints are from before that"
            )


class SeedEachEpoch(Callback):
    """Gives dropout a stream per epoch and rank, so that a resumed run repeats an uninterrupted one."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        # Not at the epoch's start: the loader draws a number, before that hook or after it.
        if batch_idx == 0:
            entropy = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
            torch.manual_seed(int(entropy.generate_state(1)[0]))
