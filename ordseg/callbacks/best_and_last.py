"""The two checkpoints of a run."""

import time
from pathlib import Path
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from ordseg.scores.table import Mode

_SAVING_SHARE = 0.01  # of the training time, at most


class BestCheckpoint(ModelCheckpoint):
    """Keeps ``best.ckpt``: the highest score, or the lowest loss."""

    def __init__(self, folder: Path | None, monitor: str, mode: Mode) -> None:
        super().__init__(
            folder, "best", monitor, mode=mode, save_on_train_epoch_end=False, enable_version_counter=False
        )

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # A folder that has moved, or is mounted elsewhere, still has its best score to beat.
        best = Path(self.dirpath or "", f"{self.filename}{self.FILE_EXTENSION}")
        if best.exists() and (score := state_dict["best_model_score"]) is not None:
            here = {"best_model_path": str(best), "kth_best_model_path": str(best), "dirpath": self.dirpath}
            super().load_state_dict(state_dict | here | {"best_k_models": {str(best): score}})


class LastCheckpoint(ModelCheckpoint):
    """Keeps ``last.ckpt``, the end of a recent epoch. Very short epochs are not all saved."""

    def __init__(self, folder: Path | None) -> None:
        super().__init__(folder, "last", save_on_train_epoch_end=True, enable_version_counter=False)
        self._due = 0.0

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        start = time.monotonic()
        if trainer.strategy.broadcast(trainer.should_stop or start >= self._due):
            super().on_train_epoch_end(trainer, pl_module)
            self._due = start + (time.monotonic() - start) / _SAVING_SHARE

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """There is nothing to remember, and another folder's file is not ours to replace."""
