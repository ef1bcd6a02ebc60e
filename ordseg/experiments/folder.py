"""A run's folder: whose it is, and what goes into it while training."""

import json
import time
from pathlib import Path
from typing import Any

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from ordseg.callbacks.recorders import History
from ordseg.data import OrdinalDataModule
from ordseg.errors import OrdsegError
from ordseg.files.configs import read_yaml
from ordseg.files.writing import write_json, write_text
from ordseg.report.page import METRICS, VALIDATION

CONFIG, BEST, LAST, HISTORY = "config.yaml", "best.ckpt", "last.ckpt", "history.json"

_SAVING_SHARE = 0.03  # of the training time, at most
_HARMLESS = ("enable_progress_bar", "num_workers", "cache_gb", "log_every_n_steps")


def check_claim(folder: Path, config: dict[str, Any]) -> None:
    """Raise if ``folder`` holds the results of anything but this very config."""
    if (folder / CONFIG).exists():
        before, now = _flatten(read_yaml(folder / CONFIG)), _flatten(config)
        # A key on one side only comes from another release's defaults.
        changed = [key for key in now if before.get(key, now[key]) != now[key] and not key.endswith(_HARMLESS)]
        if changed:
            raise OrdsegError(
                f"{folder} holds another run, whose {changed[0]} differs; choose a new --out, or delete that one"
            )
    elif taken := [name for name in (BEST, LAST, METRICS) if (folder / name).exists()]:
        raise OrdsegError(f"{folder} already holds a {taken[0]} from elsewhere; choose a new --out")


def read_history(folder: Path) -> list[dict[str, float]]:
    """The validations of a finished fit, or none."""
    return json.loads((folder / HISTORY).read_text("utf-8")) if (folder / HISTORY).exists() else []


class BestCheckpoint(ModelCheckpoint):
    """Keeps ``best.ckpt``: the highest score, or the lowest loss."""

    def __init__(self, folder: Path | None, monitor: str) -> None:
        mode = "min" if "loss" in monitor or "cs" in monitor.split("/")[-1].split("_") else "max"
        super().__init__(
            folder, "best", monitor, mode=mode, save_on_train_epoch_end=False, enable_version_counter=False
        )

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # A folder that has moved, or is mounted elsewhere, still has its best score to beat.
        best = Path(self.dirpath or "", BEST)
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


class RecordRun(Callback):
    """Writes the config and the file lists once the data has passed its checks, and the history at the end."""

    def __init__(self, config: dict[str, Any], history: History, best: BestCheckpoint) -> None:
        self.config, self.history, self.best = config, history, best

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            write_text(self._folder / CONFIG, yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True))
            if isinstance(data := trainer.datamodule, OrdinalDataModule):  # type: ignore[attr-defined]
                write_json(self._folder / "splits.json", data.file_lists())

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and (rows := [row for row in self.history.rows if self.best.monitor in row]):
            best = (min if self.best.mode == "min" else max)(rows, key=lambda row: row[str(self.best.monitor)])
            write_json(self._folder / VALIDATION, {name.removeprefix("val/"): value for name, value in best.items()})
            write_json(self._folder / HISTORY, self.history.rows)

    @property
    def _folder(self) -> Path:
        return Path(self.best.dirpath or "")


def _flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict) and (not prefix or name in ("init_args", "augment", "split")):
            flat |= _flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = json.dumps(value)
    return flat
