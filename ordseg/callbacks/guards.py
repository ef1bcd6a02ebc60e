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

    No step waits for the device. The flags are sent to the host now and then, and read when the next are sent. They
    are also read before a validation, and at the end of an epoch, and so before anything is saved.
    """

    def __init__(self) -> None:
        self._names: list[str] = []
        self._since: Tensor | None = None  # for each term, the steps since it first was not finite

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *args: Any) -> None:
        terms = {name: term for name, term in (outputs or {}).items() if torch.is_tensor(term) and not term.ndim}
        if not terms:
            return
        bad = ~torch.stack(list(terms.values())).isfinite()
        if self._since is None or self._names != list(terms):
            self._names, self._since = list(terms), torch.zeros_like(bad, dtype=torch.int64)
            self._on_host = torch.zeros(len(terms), dtype=torch.int64, pin_memory=bad.is_cuda)
        self._since += bad | (self._since > 0)
        if trainer.global_step % logging_interval(trainer) == 0:
            self._check(self._on_host)
            self._on_host.copy_(trainer.strategy.reduce(self._since.clone(), reduce_op="max"), non_blocking=True)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._since is not None:
            self._check(trainer.strategy.reduce(self._since.clone(), reduce_op="max"))

    on_validation_start = on_train_epoch_end

    def _check(self, since: Tensor) -> None:
        steps = since.tolist()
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
