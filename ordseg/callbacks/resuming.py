"""Putting right what Lightning gets wrong when a fit resumes."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, Timer
from torch.utils.data import DistributedSampler

from ordseg.callbacks.lookup import callbacks_of
from ordseg.callbacks.schedule import schedule_of


class NewBudget(Callback):
    """Undoes an early stop once a fit resumes with other limits, and keeps the patience that it is given.

    Args:
        trainer: Before it has restored any checkpoint.
    """

    def __init__(self, trainer: Trainer) -> None:
        self._limits_before: list[float | None] | None = None
        seconds = [timer.time_remaining() for timer in callbacks_of(trainer, Timer)]
        self._limits = [trainer.max_epochs, trainer.max_steps, *seconds]
        self._patience = {stopper: stopper.patience for stopper in callbacks_of(trainer, EarlyStopping)}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for stopper, patience in self._patience.items():
            stopper.patience = patience
        if self._limits != self._limits_before:
            for stopper in self._patience:
                stopper.wait_count = 0
            if schedule := schedule_of(trainer):
                schedule.start_again()

    def state_dict(self) -> dict[str, Any]:
        return {"limits": self._limits}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._limits_before = state_dict["limits"]


class ShuffleByEpoch(Callback):
    """Tells the sampler the true epoch. After a fit with ``max_steps`` resumes, Lightning gives it the next one."""

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if isinstance(sampler := getattr(trainer.train_dataloader, "sampler", None), DistributedSampler):
            sampler.set_epoch(trainer.current_epoch)
