"""When a fit validates."""

from typing import Any

from lightning import Callback, LightningModule, Trainer

from ordseg.callbacks.schedule import schedule_of

_STEPS_BETWEEN_VALIDATIONS = 30


class ValidateLastStep(Callback):
    """Validates after the last step, also where a limit ends training between two validations."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._intervals = trainer.check_val_every_n_epoch, trainer.val_check_batch

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        schedule = schedule_of(trainer)
        out_of_epochs = trainer.is_last_batch and trainer.current_epoch + 1 == trainer.max_epochs
        wound_down = schedule and schedule.wind_down and schedule.progress >= 1 - 1e-9
        if trainer.should_stop or trainer.global_step == trainer.max_steps or out_of_epochs or wound_down:
            trainer.should_stop = True
            trainer.check_val_every_n_epoch = None
        if trainer.global_step == trainer.max_steps or out_of_epochs:
            trainer.val_check_batch = 1  # Before min_steps or min_epochs, Lightning would ignore should_stop.

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.check_val_every_n_epoch, trainer.val_check_batch = self._intervals


class SpaceValidations(Callback):
    """Validates after every epoch, or after every few where an epoch is only a handful of steps."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        steps = min(_STEPS_BETWEEN_VALIDATIONS, trainer.estimated_stepping_batches / 10)
        trainer.check_val_every_n_epoch = max(1, round(steps / trainer.num_training_batches))
