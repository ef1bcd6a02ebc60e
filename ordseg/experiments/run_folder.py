"""Taking a folder for a run, and what goes into it while training."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from lightning import Callback, LightningModule, Trainer

from ordseg.callbacks.best_and_last import BestCheckpoint
from ordseg.callbacks.history import History
from ordseg.callbacks.lookup import data_of
from ordseg.errors import OrdsegError
from ordseg.experiments.format_1_folders import adopt_run, record_of
from ordseg.experiments.run_record import (
    BEST,
    CONFIG,
    CONFIG_HEADER,
    HISTORY,
    LAST,
    RUN_FILES,
    SPLITS,
    RunRecord,
    State,
)
from ordseg.files.configs import as_yaml
from ordseg.files.ownership import check_replaceable, is_replaceable
from ordseg.files.writing import write_json, write_text
from ordseg.report.page import METRICS, VALIDATION


@contextmanager
def locked(folder: Path, is_first_rank: bool) -> Iterator[None]:
    """Keep other runs out of a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0) if is_first_rank else nullcontext():
            if is_first_rank:
                adopt_run(folder)
            yield
    except Timeout:
        raise OrdsegError(f"another run is writing to {folder} right now; choose a new --out") from None


def run_to_go_on_with(folder: Path, new: RunRecord) -> RunRecord:
    """The record of the run that has left weights or scores in ``folder``, or else that of the ``new`` one."""
    record = record_of(folder)
    has_weights = (folder / BEST).exists() or (folder / LAST).exists()
    has_scores = record is not None and record.has_scores(folder)
    if record is None or not (has_weights or has_scores):
        if has_weights or (record is None and (folder / METRICS).exists()):
            raise OrdsegError(f"{folder} already holds results from elsewhere; choose a new --out")
        check_replaceable(folder / name for name in RUN_FILES)
        return new
    if record.config is None:
        raise OrdsegError(f"{folder} already holds the results of a test; choose a new --out")
    record.check_same_options(folder, new.config or {}, new.ckpt_path)
    return replace(record, state="trained") if record.state == "finished" and not has_scores else record


def holds_a_fit(folder: Path) -> bool:
    """Whether a folder is that of a fit, and not only of a test."""
    record = record_of(folder)
    return record is not None and record.config is not None


def read_history(folder: Path) -> list[dict[str, float]]:
    """The validations of a finished fit, or none."""
    record = record_of(folder)
    is_ours = record is not None and record.state != "training" and record.config and (folder / HISTORY).exists()
    return json.loads((folder / HISTORY).read_text("utf-8")) if is_ours else []


def fingerprint_of(trainer: Trainer) -> dict[str, str] | None:
    """That of the trainer's data, once it has been set up."""
    return data.scan.fingerprint() if (data := data_of(trainer)) else None


class RecordRun(Callback):
    """Keeps a run's record, and writes its config and its file lists at the start, and its history at the end.

    Attributes:
        record: What is known of the run so far. Whoever starts the fit sets it.
    """

    record: RunRecord

    def __init__(self, history: History, best: BestCheckpoint) -> None:
        self.history, self.best = history, best

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if (data := fingerprint_of(trainer)) is not None:
            self.record.check_same_data(self._folder, data)
            self.record = replace(self.record, data=data)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._reach("training", trainer)
        if trainer.is_global_zero:
            if is_replaceable(self._folder / CONFIG):  # The user may have edited it for this very command.
                write_text(self._folder / CONFIG, CONFIG_HEADER + as_yaml(self.record.config))
            if data := data_of(trainer):
                write_json(self._folder / SPLITS, data.file_lists())

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.record.state != "training":
            return  # No step was left to take.
        if trainer.is_global_zero and (rows := [row for row in self.history.rows if self.best.monitor in row]):
            # Not simply the best row: the history may begin in another run, whose best.ckpt is not this one.
            saved = float(self.best.best_model_score or 0)
            best = min(rows, key=lambda row: abs(row[str(self.best.monitor)] - saved))
            write_json(self._folder / VALIDATION, {name.removeprefix("val/"): value for name, value in best.items()})
            write_json(self._folder / HISTORY, self.history.rows)
        self._reach("trained", trainer)

    def _reach(self, state: State, trainer: Trainer) -> None:
        self.record = replace(self.record, state=state)
        if trainer.is_global_zero:
            self.record.write(self._folder)

    @property
    def _folder(self) -> Path:
        return Path(self.best.dirpath or "")
