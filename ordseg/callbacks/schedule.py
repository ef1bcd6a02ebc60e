"""Spending a budget of epochs, steps or time so that it ends with a finished, validated model."""

import math
import re
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, Timer
from lightning.pytorch.utilities import rank_zero_info
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

MONITOR = "val/dice"

_WARMUP = 0.1
_MAX_WARMUP_STEPS = 200
_STEPS_BETWEEN_VALIDATIONS = 30
_FLOOR = 0.01
_WIND_DOWN = 0.15  # of the steps taken so far


def better(score: str) -> str:
    """``min`` or ``max``: which way a logged score improves."""
    return "min" if {"loss", "cs", "error"} & set(re.split("[/_]", score)) else "max"


class BudgetSchedule(LRScheduler):
    """One cycle, a short rise and a cosine fall, over whichever of the trainer's limits comes first."""

    def __init__(self, optimizer: Optimizer, trainer: Trainer) -> None:
        self.trainer = trainer
        self.progress = 0.0
        self.wind_down: tuple[int, int, float] | None = None
        super().__init__(optimizer)

    @classmethod
    def attach(cls, optimizer: Optimizer, trainer: Trainer) -> OptimizerLRSchedulerConfig:
        """What ``configure_optimizers`` returns to use this schedule."""
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": cls(optimizer, trainer), "interval": "step"},
        }

    def finish_soon(self) -> None:
        """Run through the rest of the cycle in a few more steps."""
        self.wind_down = self.last_epoch, math.ceil(_WIND_DOWN * self.last_epoch), self.progress

    def get_lr(self) -> list[float | Tensor]:
        if self.last_epoch:
            self.progress = self._measure()
        rise = min(1, max(self.progress / _WARMUP, self.last_epoch / _MAX_WARMUP_STEPS))
        fall = (1 + math.cos(math.pi * max(0, self.progress - _WARMUP) / (1 - _WARMUP))) / 2
        return [rate * max(rise * fall, _FLOOR) for rate in self.base_lrs]

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().state_dict().items() if name != "trainer"}

    def _measure(self) -> float:
        used = [self.last_epoch / self.trainer.estimated_stepping_batches]
        for timer in self.trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(timer, Timer) and (left := timer.time_remaining()) is not None:
                spent = timer.time_elapsed()
                used.append(self.trainer.strategy.broadcast(spent / (spent + left)))  # clocks differ by rank
        if self.wind_down:
            start, steps, progress = self.wind_down
            used.append(progress + (1 - progress) * (self.last_epoch - start) / steps)
        return min(1, max(used))


def schedule_of(trainer: Trainer) -> BudgetSchedule | None:
    """The trainer's default schedule, unless the user has chosen another."""
    schedulers = (config.scheduler for config in trainer.lr_scheduler_configs)
    return next((each for each in schedulers if isinstance(each, BudgetSchedule)), None)


class AnnealThenStop(EarlyStopping):
    """Early stopping that lets the default schedule cool down first, which is where the last Dice comes from.

    Args:
        monitor: The score to watch.
        patience: Validations without a new best before training winds down.
    """

    def __init__(self, monitor: str = MONITOR, patience: int = 50) -> None:
        super().__init__(monitor, patience=patience, mode=better(monitor), strict=False, check_on_train_epoch_end=False)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if getattr(pl_module, "growing", False):
            return  # a plateau on small images says nothing about the full size
        stopping, schedule = trainer.should_stop, schedule_of(trainer)
        super().on_validation_end(trainer, pl_module)
        if schedule and trainer.should_stop and not stopping:
            trainer.should_stop = False
            if not schedule.wind_down:
                rank_zero_info(f"No better {self.monitor} in {self.patience} validations: winding down.")
                schedule.finish_soon()


class ValidateLastStep(Callback):
    """Validates after the last step, also where a limit ends training between two validations."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._interval = trainer.check_val_every_n_epoch

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        schedule = schedule_of(trainer)
        out_of_epochs = trainer.is_last_batch and trainer.current_epoch + 1 == trainer.max_epochs
        wound_down = schedule and schedule.wind_down and schedule.progress >= 1 - 1e-9
        if trainer.should_stop or trainer.global_step == trainer.max_steps or out_of_epochs or wound_down:
            trainer.should_stop = True
            trainer.check_val_every_n_epoch = None

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.check_val_every_n_epoch = self._interval


class SpaceValidations(Callback):
    """Validates after every epoch, or after every few where an epoch is only a handful of steps."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        steps = min(_STEPS_BETWEEN_VALIDATIONS, trainer.estimated_stepping_batches / 10)
        trainer.check_val_every_n_epoch = max(1, round(steps / trainer.num_training_batches))
