"""The curves of a run's report."""

import time
from typing import Any

from lightning import Callback, LightningModule, Trainer


class History(Callback):
    """The losses and scores at each validation, with the seconds of training so far. It survives a resume."""

    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start = time.monotonic() - (self.rows[-1]["seconds"] if self.rows else 0)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            when = {"step": trainer.global_step, "seconds": time.monotonic() - self._start}
            self.rows.append(when | {name: float(value) for name, value in trainer.callback_metrics.items()})

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]
