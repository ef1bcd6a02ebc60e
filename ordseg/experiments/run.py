"""One run of ``fit``, ``validate``, ``test`` or ``train``: what is left to do in its folder, and doing that."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from lightning.fabric.plugins.environments.slurm import SLURMEnvironment
from lightning.pytorch.utilities import rank_zero_info

from ordseg.callbacks.best_and_last import BestCheckpoint
from ordseg.callbacks.lookup import callbacks_of
from ordseg.callbacks.mask_scores import MaskScores
from ordseg.data import OrdinalDataModule
from ordseg.errors import OrdsegError
from ordseg.experiments.format_1_folders import adopt_run, record_of
from ordseg.experiments.run_folder import (
    RecordRun,
    fingerprint_of,
    holds_a_fit,
    locked,
    read_history,
    run_to_go_on_with,
)
from ordseg.experiments.run_record import BEST, EXAMPLES, LAST, TEST_FILES, RunRecord
from ordseg.experiments.run_setup import RunSetup
from ordseg.files.atomic import atomic
from ordseg.files.ownership import check_replaceable
from ordseg.report.page import METRICS, write_results


class Run(RunSetup):
    """A command that has been set up. :meth:`execute` runs it."""

    def execute(self) -> dict[str, float]:
        """Run the command. Returns the scores of a validation or a test."""
        if self.command == "validate":
            return self._validate(self.config.ckpt_path)
        if self.command == "test":
            return self._test_alone()
        with locked(self.out, self.trainer.is_global_zero) if self.out else nullcontext():
            return self._fit_and_test()

    def check_data(self, for_further_runs: bool = False) -> None:
        """Raise if the data is no longer that of the run in ``out``, or would not be ``for_further_runs`` like it."""
        record, data = self.out and record_of(self.out), self.datamodule
        if self.out and record and (record.data or for_further_runs) and isinstance(data, OrdinalDataModule):
            data.prepare_data()
            data.setup("test")
            record.check_same_data(self.out, data.scan.fingerprint())
            if record.data is None:
                record.check_same_splits(self.out, data.file_lists())

    def _fit_and_test(self) -> dict[str, float]:
        new = RunRecord("planned", self.recipe, self.plain_config, self.config.ckpt_path)
        record = run_to_go_on_with(self.out, new) if self.out else new
        recorders = callbacks_of(self.trainer, RecordRun)
        for recorder in recorders:
            recorder.record = record
        if record.state == "finished" or (record.state == "trained" and self.command == "fit"):
            self.check_data()
            rank_zero_info(f"{self.out} is already finished.")
            metrics = self._file(METRICS) if self.command == "train" else None
            return dict(json.loads(metrics.read_text("utf-8"))) if metrics else {}
        if record.state != "trained":
            self._fit(is_new=record is new)
        if self.command == "fit":
            folders = [Path(best.dirpath) for best in callbacks_of(self.trainer, BestCheckpoint) if best.dirpath]
            self.out = self.out or next(iter(folders), None)
            return {}

        weights = self._weights_to_score(saves=bool(recorders))
        if isinstance(self.datamodule, OrdinalDataModule) and not self.datamodule.split.test:
            return self._validate(weights)
        scores = self._test(weights)
        if self._writes and self.out:
            (recorders[0].record if recorders else record).write(self.out, state="finished", notes=self._notes)
        return scores

    def _fit(self, is_new: bool) -> None:
        resume = self._file(LAST) or self.config.ckpt_path
        left_by_slurm = list(Path(self.trainer.default_root_dir).glob("hpc_ckpt_*"))
        if left_by_slurm and not resume and SLURMEnvironment.detect():
            raise OrdsegError(
                f"Lightning would resume {left_by_slurm[0]}, which may be another run's; "
                "name it with --ckpt_path, move it away, or give this run an --out of its own"
            )
        self.trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=resume, weights_only=True)
        if is_new and self.trainer.global_step == self.first_step:
            limits = self.plain_config["trainer"]
            budget = ", ".join(f"{name}={limits[name]}" for name in ("max_epochs", "max_steps", "max_time"))
            raise OrdsegError(
                f"no step was left to take after step {self.first_step}, with {budget}; "
                "raise each limit that has been reached, which counts from the very start of training"
            )

    def _weights_to_score(self, saves: bool) -> Path | None:
        """The best checkpoint, or None for the weights that this process has just trained."""
        has_no_best = not saves or self.trainer.limit_val_batches == 0
        if has_no_best and self.trainer.global_step:
            return None
        if weights := self._file(LAST if has_no_best else BEST):
            return weights
        raise OrdsegError(f"{self.out} has lost its {BEST}; test its {LAST} with ordseg test, or choose a new --out")

    def _test_alone(self) -> dict[str, float]:
        if self.out:
            self._check_holds_no_scores(self.out)
        scores = self._test(self.config.ckpt_path)
        if self._writes and self.out and not holds_a_fit(self.out):
            # The folder of a fit keeps its own state, which a test from outside says nothing about.
            data = fingerprint_of(self.trainer)
            RunRecord("finished", self.recipe, None, self.config.ckpt_path, data, self._notes).write(self.out)
        return scores

    def _check_holds_no_scores(self, folder: Path) -> None:
        if (folder / METRICS).exists():
            raise OrdsegError(f"{folder} already holds a {METRICS}; choose a new --out")
        if self.trainer.is_global_zero:
            adopt_run(folder)
            check_replaceable(folder / name for name in TEST_FILES)

    @property
    def _writes(self) -> bool:
        return self.trainer.is_global_zero and not self.config.trainer.fast_dev_run

    @property
    def _notes(self) -> list[str]:
        return self.datamodule.splits.notes if isinstance(self.datamodule, OrdinalDataModule) else []

    def _file(self, name: str) -> Path | None:
        """A file in the run's folder, if it is there."""
        return self.out / name if self.out and (self.out / name).exists() else None

    def _validate(self, checkpoint: str | Path | None) -> dict[str, float]:
        logged = self.trainer.validate(
            self.model, None, checkpoint, datamodule=self.datamodule, verbose=False, weights_only=True
        )
        return {name.removeprefix("val/"): value for name, value in logged[0].items()}

    def _test(self, checkpoint: str | Path | None) -> dict[str, float]:
        logged = self.trainer.test(
            self.model, None, checkpoint, datamodule=self.datamodule, verbose=False, weights_only=True
        )
        evaluation = callbacks_of(self.trainer, MaskScores)[0].evaluation
        scores = {name.removeprefix("test/"): value for name, value in logged[0].items() if name != "test/loss"}
        scores |= evaluation.scores() if evaluation.rows else {}  # Logging has rounded these to float32.
        if self.out is None:
            self.out = Path(self.trainer.log_dir or ".")
            if self._writes:
                self._check_holds_no_scores(self.out)
        if self._writes:
            with atomic(self.out / EXAMPLES) as file:
                np.savez_compressed(file, **evaluation.examples())
            write_results(
                self.out, evaluation, scores, read_history(self.out), self.model.enforcement.lines(), self._notes
            )
        return scores
