"""A run's folder: whose it is, and what goes into it while training."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from lightning import Callback, LightningModule, Trainer

from ordseg.callbacks.best_and_last import BEST, LAST, BestCheckpoint
from ordseg.callbacks.history import History
from ordseg.callbacks.lookup import data_of
from ordseg.catalog.recipe import Recipe
from ordseg.checkpoint import KEY, read_checkpoint
from ordseg.errors import OrdsegError
from ordseg.experiments.defaults import record_recipe
from ordseg.files.configs import read_yaml
from ordseg.files.writing import write_json, write_text
from ordseg.report.page import METRICS, VALIDATION

CONFIG, HISTORY = "config.yaml", "history.json"

_HEADER = "# Every option of an ordseg run.\n"
_HARMLESS = ("enable_progress_bar", "num_workers", "cache_gb", "log_every_n_steps")


@contextmanager
def claimed(folder: Path, config: dict[str, Any], lock: bool) -> Iterator[None]:
    """Use ``folder`` for a fit, unless it holds the results of another config. One rank should ``lock`` it."""
    before = _owner(folder)
    # A key on one side only is an option that another release has or lacks.
    for key, value in _flatten(config).items() if before else ():
        if before.get(key, value) != value and not key.endswith(_HARMLESS):
            raise OrdsegError(
                f"{folder} holds another run, whose {key} differs; choose a new --out, or delete that one"
            )
    try:
        with FileLock(folder / ".lock", timeout=0) if lock else nullcontext():
            yield
    except Timeout:
        raise OrdsegError(f"another run is writing to {folder} right now; choose a new --out") from None


def check_no_scores(folder: Path) -> None:
    """Raise if a test would replace the results in ``folder``."""
    if (folder / METRICS).exists():
        raise OrdsegError(f"{folder} already holds a {METRICS}; choose a new --out")


def _owner(folder: Path) -> dict[str, Any]:
    """The flat config of the run that has left results in ``folder``; empty if there is nothing to lose."""
    ours = (folder / CONFIG).exists() and (folder / CONFIG).read_bytes().startswith(_HEADER.encode())
    taken = [name for name in (LAST, BEST, METRICS, CONFIG) if (folder / name).exists()]
    if taken and not ours:
        raise OrdsegError(f"{folder} already holds a {taken[0]} from elsewhere; choose a new --out")
    if taken in ([], [CONFIG]):
        return {}
    # The checkpoint's copy comes first, since config.yaml may have been edited for the very run that asks.
    stored = read_checkpoint(folder / taken[0])[KEY].get("config") if taken[0] != METRICS else None
    return _flatten(stored or read_yaml(folder / CONFIG))


def read_history(folder: Path) -> list[dict[str, float]]:
    """The validations of a finished fit, or none."""
    return json.loads((folder / HISTORY).read_text("utf-8")) if (folder / HISTORY).exists() else []


class RecordRun(Callback):
    """Writes the config and the file lists once the data has passed its checks, and the history at the end."""

    def __init__(self, config: dict[str, Any], recipe: Recipe, history: History, best: BestCheckpoint) -> None:
        self.config, self.recipe, self.history, self.best = config, recipe, history, best

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            record_recipe(self._folder, self.recipe)
            write_text(
                self._folder / CONFIG, _HEADER + yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True)
            )
            if data := data_of(trainer):
                write_json(self._folder / "splits.json", data.file_lists())

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and (rows := [row for row in self.history.rows if self.best.monitor in row]):
            # Not simply the best row: the history may begin in another run, whose best.ckpt is not this one.
            saved = float(self.best.best_model_score or 0)
            best = min(rows, key=lambda row: abs(row[str(self.best.monitor)] - saved))
            write_json(self._folder / VALIDATION, {name.removeprefix("val/"): value for name, value in best.items()})
            write_json(self._folder / HISTORY, self.history.rows)

    @property
    def _folder(self) -> Path:
        return Path(self.best.dirpath or "")


def _flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict) and name in ("trainer", "model", "data", "init_args", "augment", "split"):
            flat |= _flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = json.dumps(value)
    return flat
