"""Progress for a log file, where a bar would write a line at every step."""

import sys
import time
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar, TQDMProgressBar

from ordseg.callbacks.schedule import schedule_of
from ordseg.files.progress import SECONDS_BETWEEN_LINES


def progress_bar() -> ProgressBar:
    """A bar on a terminal, and elsewhere :class:`ProgressLines`."""
    return TQDMProgressBar() if sys.stdout.isatty() else ProgressLines()


class ProgressLines(ProgressBar):
    """Prints one short line now and then, and one when training ends."""

    def __init__(self) -> None:
        super().__init__()
        self._is_enabled, self._printed = True, time.monotonic()

    def disable(self) -> None:
        self._is_enabled = False

    def enable(self) -> None:
        self._is_enabled = True

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        if self._is_due:
            self._print_training(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._print_training(trainer)

    def on_test_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int, *args: Any
    ) -> None:
        if self._is_due:
            self._print(f"Scoring: batch {batch_idx + 1}")

    on_validation_batch_end = on_test_batch_end  # type: ignore[assignment]

    @property
    def _is_due(self) -> bool:
        return time.monotonic() - self._printed >= SECONDS_BETWEEN_LINES

    def _print_training(self, trainer: Trainer) -> None:
        schedule = schedule_of(trainer)
        spent = [f"{schedule.progress:.0%} of the budget"] if schedule else []
        scores = [f"{name} {value:.4g}" for name, value in trainer.progress_bar_metrics.items()]
        self._print(", ".join([f"Step {trainer.global_step}", *spent, *scores]))

    def _print(self, line: str) -> None:
        self._printed = time.monotonic()
        if self._is_enabled:
            print(line, flush=True)
