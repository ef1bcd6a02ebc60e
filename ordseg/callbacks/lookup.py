"""Finding the parts of a run. What ordseg uses of Lightning beyond its typed interface is all here."""

from collections.abc import Sequence
from typing import Any, TypeVar

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy

from ordseg.data.base import OrdinalDataModule

Kind = TypeVar("Kind")


def trainer_of(module: LightningModule) -> Trainer | None:
    """The Trainer that a module is attached to, if any."""
    try:
        return module.trainer
    except RuntimeError:
        return None


def callbacks_of(trainer: Trainer | None, kind: type[Kind]) -> list[Kind]:
    """A Trainer's callbacks of one kind."""
    return [each for each in _without_type_checks(trainer).callbacks if isinstance(each, kind)] if trainer else []


def set_callbacks(trainer: Trainer, callbacks: Sequence[Callback]) -> None:
    """Replace a Trainer's callbacks."""
    _without_type_checks(trainer).callbacks = list(callbacks)


def data_of(trainer: Trainer | None) -> OrdinalDataModule | None:
    """A Trainer's DataModule, if it is one of ordseg's."""
    data = _without_type_checks(trainer).datamodule if trainer else None
    return data if isinstance(data, OrdinalDataModule) else None


def holds_all_weights(trainer: Trainer) -> bool:
    """Whether each process has the whole network, and no shard of it."""
    return type(trainer.strategy) in (SingleDeviceStrategy, DDPStrategy)


def logging_interval(trainer: Trainer) -> int:
    """The steps between two writes to the loggers."""
    return max(int(_without_type_checks(trainer).log_every_n_steps), 1)


def _without_type_checks(trainer: Trainer | None) -> Any:
    """Lightning sets these attributes from outside the class, so type checkers do not see them."""
    return trainer
