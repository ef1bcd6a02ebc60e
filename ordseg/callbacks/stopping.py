"""Watching a score, and stopping when it no longer improves."""

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.utilities import rank_zero_info

from ordseg.callbacks.lookup import callbacks_of
from ordseg.callbacks.progressive_resizing import ProgressiveResizing
from ordseg.callbacks.schedule import schedule_of
from ordseg.errors import OrdsegError
from ordseg.scores.table import Mode, best_mode

MONITOR = "val/dice"


def mode_of(monitor: str, stated: Mode | None) -> Mode:
    """Whether a monitored value should be low or high. For one that ordseg does not log, the user must say."""
    if mode := stated or best_mode(monitor):
        return mode
    raise OrdsegError(
        f"{monitor} is none of ordseg's scores; check its name, or say which way it improves, "
        "with --monitor_mode min or max (for AnnealThenStop, with mode)"
    )


class AnnealThenStop(EarlyStopping):
    """Early stopping that lets the default schedule cool down first, which is where the last Dice comes from.

    Args:
        monitor: The score to watch.
        patience: Validations without a new best before training winds down.
        mode: ``min`` or ``max``, for a score of your own. The direction of ordseg's scores is known.

    Example:
        >>> AnnealThenStop("val/loss", patience=20).mode
        'min'
    """

    def __init__(self, monitor: str = MONITOR, patience: int = 50, mode: Mode | None = None) -> None:
        mode = mode_of(monitor, mode)
        super().__init__(monitor, patience=patience, mode=mode, strict=False, check_on_train_epoch_end=False)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not all(each.at_full_size for each in callbacks_of(trainer, ProgressiveResizing)):
            return  # a plateau on small images says nothing about the full size
        stopping, schedule = trainer.should_stop, schedule_of(trainer)
        super().on_validation_end(trainer, pl_module)
        if schedule and trainer.should_stop and not stopping:
            trainer.should_stop = False
            if not schedule.wind_down:
                rank_zero_info(f"No better {self.monitor} in {self.patience} validations: winding down.")
                schedule.finish_soon()
