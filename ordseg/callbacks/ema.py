"""An exponential moving average (EMA) of the weights, which in mid-run is nearly as good as a cooled-down network."""

from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import StochasticWeightAveraging, WeightAveraging
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ordseg.callbacks.lookup import callbacks_of, holds_all_weights
from ordseg.callbacks.schedule import schedule_of

Weights = dict[str, Tensor]

# The decay grows so that step t counts as t ** 15. The average then lags by about 6 % of the steps so far.
_POWER = 15


class EMA(Callback):
    """Validates, saves and ends with the average, while training goes on from the latest weights.

    Lightning's ``WeightAveraging`` would wait for the GPU at each step.

    Attributes:
        average: The module saves these weights, since callbacks have no say in weights-only checkpoints.
    """

    def __init__(self) -> None:
        self.average: Weights = {}
        self._in_module: Weights = {}  # the module's own tensors
        self._latest: Weights = {}  # set aside while the module holds the average

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        averaged = any(callbacks_of(trainer, kind) for kind in (WeightAveraging, StochasticWeightAveraging))
        if schedule_of(trainer) and holds_all_weights(trainer) and not averaged:
            state = pl_module.state_dict().items()
            self._in_module = {name: each for name, each in state if torch.is_tensor(each) and each.is_floating_point()}
            self.average = {name: _precise(each).clone() for name, each in self._in_module.items()}
        self._step = trainer.global_step
        self._return_to_latest()

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        if self._in_module and trainer.global_step > self._step:  # not while gradients accumulate
            self._step = trainer.global_step
            update = get_ema_multi_avg_fn(decay=(self._step - 1) / (self._step + _POWER))
            update(list(self.average.values()), [_precise(each) for each in self._in_module.values()], None)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._in_module:
            self._latest = {name: each.clone() for name, each in self._in_module.items()}
            self._copy_into_module(self.average)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._in_module:
            self._return_to_latest()

    def on_train_end(self, *args: Any) -> None:
        self._copy_into_module(self.average)
        self._in_module, self.average, self._latest = {}, {}, {}

    def on_exception(self, *args: Any) -> None:
        self.on_train_end()

    def state_dict(self) -> Weights:
        return self._latest or self._in_module

    def load_state_dict(self, state_dict: Weights) -> None:
        self._latest = state_dict

    def _return_to_latest(self) -> None:
        self._copy_into_module(self._latest)
        self._latest = {}

    def _copy_into_module(self, weights: Weights) -> None:
        for name in weights.keys() & self._in_module.keys():
            self._in_module[name].copy_(weights[name])


def _precise(values: Tensor) -> Tensor:
    """In half precision, the small updates of a long run would round to nothing."""
    return values.float() if values.itemsize < 4 else values
