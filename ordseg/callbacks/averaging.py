"""A running average of the weights, which in mid-run is nearly as good as a cooled-down network."""

from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import StochasticWeightAveraging, WeightAveraging
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from torch import Tensor

from ordseg.callbacks.schedule import schedule_of

Weights = dict[str, Tensor]

_POWER = 15  # Step t counts as t ** 15, so the average is about 6 % of the run old, however long the run is.


class AverageWeights(Callback):
    """Validates, saves and ends with the average, while training goes on from the latest weights.

    Lightning's ``WeightAveraging`` would copy the module before it has a network, and wait for the GPU at each step.
    """

    def __init__(self) -> None:
        self._live: Weights = {}  # the module's own tensors
        self.average: Weights = {}  # the module saves these, since callbacks have no say in weights-only files
        self._aside: Weights = {}  # the latest weights, while the module holds the average

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        averaged = any(isinstance(each, WeightAveraging | StochasticWeightAveraging) for each in callbacks)
        unsharded = type(trainer.strategy) in (SingleDeviceStrategy, DDPStrategy)
        if schedule_of(trainer) and unsharded and not averaged:
            state = pl_module.state_dict().items()
            self._live = {name: each for name, each in state if torch.is_tensor(each) and each.is_floating_point()}
            self.average = {name: _precise(each).clone() for name, each in self._live.items()}
        self._step = trainer.global_step
        self._return_to_latest()

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        if self._live and trainer.global_step > self._step:  # not while gradients accumulate
            self._step = trainer.global_step
            latest = [_precise(each) for each in self._live.values()]
            torch._foreach_lerp_(list(self.average.values()), latest, (_POWER + 1) / (_POWER + self._step))

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._live:
            self._aside = {name: each.clone() for name, each in self._live.items()}
            self._put(self.average)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._live:
            self._return_to_latest()

    def on_train_end(self, *args: Any) -> None:
        self._put(self.average)
        self._live, self.average, self._aside = {}, {}, {}

    def on_exception(self, *args: Any) -> None:
        self.on_train_end()

    def state_dict(self) -> Weights:
        return self._aside or self._live

    def load_state_dict(self, state_dict: Weights) -> None:
        self._aside = state_dict

    def _return_to_latest(self) -> None:
        self._put(self._aside)
        self._aside = {}

    def _put(self, weights: Weights) -> None:
        for name in weights.keys() & self._live.keys():
            self._live[name].copy_(weights[name])


def _precise(values: Tensor) -> Tensor:
    """In half precision, the small updates of a long run would round to nothing."""
    return values.float() if values.itemsize < 4 else values
