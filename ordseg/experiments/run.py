"""One run of ``fit``, ``validate``, ``test`` or ``train``, set up by LightningCLI."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ProgressBar, TQDMProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, instantiate_class
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.utilities import rank_zero_info

from ordseg.callbacks import AnnealThenStop, PictureLogger
from ordseg.callbacks.guards import SeedEachEpoch
from ordseg.callbacks.recorders import History, ImageScores
from ordseg.callbacks.schedule import MONITOR, BudgetSchedule, SpaceValidations
from ordseg.checkpoint import KEY, AtomicCheckpointIO, read_checkpoint
from ordseg.errors import OrdsegError
from ordseg.experiments import folder as run_folder
from ordseg.experiments.parser import Parser
from ordseg.experiments.stored import StoreConfig, stored_config
from ordseg.files.configs import import_named
from ordseg.files.writing import atomic
from ordseg.module import OrdinalSegmenter
from ordseg.module.loading import BUILT_IN
from ordseg.module.state import arguments_for
from ordseg.report.page import EXAMPLES, METRICS, write_results

DEFAULT_EPOCHS = 100

_TRAINER_DEFAULTS = {
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_model_summary": False,
    "check_val_every_n_epoch": None,
}


class Run(LightningCLI):
    """Parses a command's arguments and builds its module, data and trainer. :meth:`execute` then runs it.

    Args:
        command: ``fit``, ``validate``, ``test``, or ``train`` for a fit and then a test of the best checkpoint.
        args: The command line after the command's name.
    """

    def __init__(self, command: str, args: list[str], description: str | None = None) -> None:
        self.command = command
        self.fits = command in ("fit", "train")
        super().__init__(
            OrdinalSegmenter,
            LightningDataModule,
            save_config_callback=None,
            trainer_defaults=_TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_kwargs={"prog": f"ordseg {command}", "description": description},
            parser_class=Parser,
            subclass_mode_model=True,
            subclass_mode_data=True,
            args=args,
            run=False,
            load_from_checkpoint_support=False,
        )

    def execute(self) -> dict[str, float]:
        """Run the command. Returns the scores of a validation or a test."""
        start, out = self.config.ckpt_path, self.out
        if not self.fits:
            return self._validate(start) if self.command == "validate" else self._test(start)
        if self.command == "train" and out and (out / METRICS).exists():
            rank_zero_info(f"{out} is already finished.")
            return dict(json.loads((out / METRICS).read_text("utf-8")))
        if not (out and (out / run_folder.HISTORY).exists()):
            resume = out / run_folder.LAST if out and (out / run_folder.LAST).exists() else start
            self.trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=resume, weights_only=True)
        if self.command == "fit":
            return {}
        best = self.folder / run_folder.BEST
        tested = self._validate if getattr(getattr(self.datamodule, "split", None), "test", 1) == 0 else self._test
        return tested(best if best.exists() else None)

    @property
    def folder(self) -> Path:
        """Where the files go: ``--out``, or else Lightning's numbered folder."""
        return self.out or Path(self._best.dirpath if self.fits and self._best.dirpath else self._log_dir)

    # LightningCLI's hooks.

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add = parser.add_argument
        add(
            "--ckpt_path",
            type=str | None,
            help="The checkpoint to resume or to score. Your options win over its own.",
        )
        add(
            "--out",
            type=str | None,
            help="The run's folder. The same command resumes it; another may not use it.",
        )
        add("--monitor", type=str, default=MONITOR, help="The score that chooses the best checkpoint.")
        add("--pixel_size", type=float, default=1.0, help="The length of a pixel, for surface distances.")
        parser.set_defaults({"model": {"class_path": "ordseg.OrdinalSegmenter"}})
        parser.set_defaults({"data": {"class_path": "ordseg.data.FolderDataModule"}})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        """Lay the checkpoint's settings under the user's, where LightningCLI would lay them on top."""
        peek = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        peek.add_argument("--ckpt_path", nargs="?")
        peek.add_argument("-c", "--config", action="append", nargs="?")
        typed = peek.parse_known_args(args)[0]
        self._config_name = Path(typed.config[0] or "").stem if typed.config else "run"
        path = typed.ckpt_path if typed.ckpt_path != "null" else None
        checkpoint = read_checkpoint(path) if path else None
        if checkpoint and not typed.config and not any(arg.split("=")[0] == "--data" for arg in args):
            args = [f"--config={json.dumps(stored_config(checkpoint, self.fits))}", *args]
        self.config = parser.parse_args(args)
        if self.config.ckpt_path:
            checkpoint = checkpoint or read_checkpoint(self.config.ckpt_path)
            name = self.config.model.class_path
            if name == "ordseg.OrdinalSegmenter" and checkpoint[KEY]["module"] in BUILT_IN:
                name = checkpoint[KEY]["module"]
            model = {"class_path": name, "init_args": arguments_for(import_named(name), checkpoint)}
            self.config = parser.parse_args([f"--config={json.dumps({'model': model})}", *args])
        elif not self.fits:
            raise OrdsegError(f"ordseg {self.command} needs --ckpt_path; without it the network is untrained")

    def before_instantiate_classes(self) -> None:
        trainer = self.config.trainer
        if trainer.max_epochs is None and trainer.max_steps == -1 and trainer.max_time is None:
            trainer.max_epochs = DEFAULT_EPOCHS
        if self.config.get("lr_scheduler") and not self.config.get("optimizer"):
            raise OrdsegError("--lr_scheduler needs an --optimizer too")
        out = self.config.out or (f"runs/{self._config_name[:60]}" if self.command == "train" else None)
        self.out = Path(out).expanduser() if out else None
        self.plain_config = yaml.safe_load(self.parser.dump(self.config, skip_none=False))
        for name in ("out", "ckpt_path"):
            del self.plain_config[name]
        if self.out and self.fits:
            run_folder.check_claim(self.out, self.plain_config)
        elif self.out and (self.out / METRICS).exists():
            raise OrdsegError(f"{self.out} already holds a {METRICS}; choose a new --out")

    def _add_configure_optimizers_method_to_model(self, subcommand: str | None) -> None:
        """As LightningCLI does, but late, since the network is built only when the trainer starts."""
        if optimizer := self.config_init.get("optimizer"):
            scheduler = self.config_init.get("lr_scheduler")
            self.model.configure_optimizers = partial(_configure, self.model, optimizer, scheduler)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self.config_init.trainer
        self._best, self._images = (
            run_folder.BestCheckpoint(self.out, self.config.monitor),
            ImageScores(self.config.pixel_size),
        )
        plugins, callbacks = _as_list(given.plugins), _as_list(given.callbacks)
        if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
            plugins.append(AtomicCheckpointIO())
        optional: list[tuple[type, Callback | None]] = [
            (PictureLogger, PictureLogger()),
            (ProgressBar, None if given.enable_progress_bar is False else TQDMProgressBar()),
            (EarlyStopping, AnnealThenStop() if self.fits and given.limit_val_batches != 0 else None),
        ]
        callbacks += [ours for kind, ours in optional if ours and not any(isinstance(each, kind) for each in callbacks)]
        callbacks.append(self._images)
        if given.check_val_every_n_epoch is None and type(given.val_check_interval) is not int:
            kwargs["check_val_every_n_epoch"] = 1
            callbacks += [SpaceValidations()] if given.val_check_interval is None else []
        if self.fits and given.enable_checkpointing is not False and not given.fast_dev_run:
            history, last = History(), run_folder.LastCheckpoint(self.out)
            record = run_folder.RecordRun(self.plain_config, history, self._best)
            callbacks += [SeedEachEpoch(self.config.seed_everything), StoreConfig(self.plain_config)]
            callbacks += [history, record, self._best, last]
        if self.out and given.logger in (None, True):
            kwargs["logger"] = TensorBoardLogger(self.out, name="", version="tensorboard", default_hp_metric=False)
        return super().instantiate_trainer(callbacks=callbacks, plugins=plugins, **kwargs)

    def _validate(self, checkpoint: str | Path | None) -> dict[str, float]:
        logged = self.trainer.validate(
            self.model, None, checkpoint, datamodule=self.datamodule, verbose=False, weights_only=True
        )
        self._log_dir = self.trainer.log_dir or "."
        return {name.removeprefix("val/"): value for name, value in logged[0].items()}

    def _test(self, checkpoint: str | Path | None) -> dict[str, float]:
        logged = self.trainer.test(
            self.model, None, checkpoint, datamodule=self.datamodule, verbose=False, weights_only=True
        )
        self._log_dir = self.trainer.log_dir or "."
        evaluation = self._images.evaluation
        scores = {name.removeprefix("test/"): value for name, value in logged[0].items() if name != "test/loss"}
        scores |= evaluation.scores() if evaluation.rows else {}
        if self.trainer.is_global_zero and not self.config.trainer.fast_dev_run:
            with atomic(self.folder / EXAMPLES) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, **evaluation.examples())
            write_results(self.folder, evaluation, scores, run_folder.read_history(self.folder))
        return scores


def _configure(module: LightningModule, optimizer_config: Any, scheduler_config: Any) -> Any:
    optimizer = instantiate_class(module.parameters(), optimizer_config)
    if not scheduler_config:
        return BudgetSchedule.attach(optimizer, module.trainer)
    return LightningCLI.configure_optimizers(module, optimizer, instantiate_class(optimizer, scheduler_config))


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]
