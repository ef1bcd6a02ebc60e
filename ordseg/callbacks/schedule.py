"""Spending a budget of epochs, steps or time so that it ends with a finished model."""

import math
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from ordseg.callbacks.lookup import callbacks_of

_WARMUP = 0.1
_MAX_WARMUP_STEPS = 200
_FLOOR = 0.01
_WIND_DOWN = 0.15  # of the steps taken so far


class BudgetSchedule(LRScheduler):
    """One cycle, a short rise and a cosine fall, over whichever of the trainer's limits comes first."""

    def __init__(self, optimizer: Optimizer, trainer: Trainer) -> None:
        self.trainer = trainer
        self.progress = 0.0
        self.wind_down: tuple[int, int, float] | None = None
        self._settings = [{name: group[name] for name in group.keys() - {"params"}} for group in optimizer.param_groups]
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

    def start_again(self) -> None:
        """Take up the cycle where the steps so far stand in a new budget."""
        self.wind_down = None
        self._set_rates()

    def get_lr(self) -> list[float | Tensor]:
        if self.last_epoch:
            self.progress = self._measure()
        rise = min(1, max(self.progress / _WARMUP, self.last_epoch / _MAX_WARMUP_STEPS))
        fall = (1 + math.cos(math.pi * max(0, self.progress - _WARMUP) / (1 - _WARMUP))) / 2
        return [rate * max(rise * fall, _FLOOR) for rate in self.base_lrs]

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().state_dict().items() if name not in ("trainer", "_settings")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """The optimizer has just been restored too. It keeps its moments, and gets back the settings of this fit."""
        stretch = [new / old if old else 0 for new, old in zip(self.base_lrs, state_dict["base_lrs"], strict=True)]
        super().load_state_dict(state_dict | {"base_lrs": self.base_lrs})
        for group, settings, factor in zip(self.optimizer.param_groups, self._settings, stretch, strict=True):
            group.update(settings, lr=group["lr"] * factor, initial_lr=settings["lr"])

    def _set_rates(self) -> None:
        for group, rate in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
            group["lr"] = rate

    def _measure(self) -> float:
        used = [self.last_epoch / self.trainer.estimated_stepping_batches]
        for timer in callbacks_of(self.trainer, Timer):
            if (left := timer.time_remaining()) is not None:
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
