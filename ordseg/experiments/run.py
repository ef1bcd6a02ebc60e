"""One run of ``fit``, ``validate``, ``test`` or ``train``, set up by LightningCLI."""

import argparse
import json
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml
from lightning import LightningDataModule, LightningModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, instantiate_class
from lightning.pytorch.utilities import rank_zero_info

from ordseg.callbacks.checkpoints import BEST, LAST, BestCheckpoint
from ordseg.callbacks.recorders import ImageScores
from ordseg.callbacks.schedule import MONITOR, BudgetSchedule
from ordseg.checkpoint import read_checkpoint
from ordseg.errors import OrdsegError
from ordseg.experiments.folder import HISTORY, check_no_scores, claimed, read_history
from ordseg.experiments.parser import Parser
from ordseg.experiments.stored import stored_config, stored_model
from ordseg.experiments.trainer import DEFAULTS, trainer_arguments
from ordseg.files.configs import read_yaml
from ordseg.files.writing import atomic
from ordseg.module import OrdinalSegmenter
from ordseg.report.page import EXAMPLES, METRICS, write_results

DEFAULT_EPOCHS = 100

_Callback = TypeVar("_Callback")


class Run(LightningCLI):
    """Parses a command's arguments and builds its module, data and trainer. :meth:`execute` then runs it.

    Args:
        command: ``fit``, ``validate``, ``test``, or ``train`` for a fit and then a test of the best checkpoint.
        args: The command line after the command's name.
    """

    out: Path | None
    """Where the files are: ``--out``, or else Lightning's numbered folder once the run has one."""
    plain_config: dict[str, Any]

    def __init__(self, command: str, args: list[str], description: str | None = None) -> None:
        self.command = command
        self.fits = command in ("fit", "train")
        super().__init__(
            OrdinalSegmenter,
            LightningDataModule,
            save_config_callback=None,
            trainer_defaults=DEFAULTS,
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
        if not self.fits:
            return (self._validate if self.command == "validate" else self._test)(self.config.ckpt_path)
        with claimed(self.out, self.plain_config, self.trainer.is_global_zero) if self.out else nullcontext():
            if self.command == "train" and (metrics := self._file(METRICS)):
                rank_zero_info(f"{self.out} is already finished.")
                return dict(json.loads(metrics.read_text("utf-8")))
            if not self._file(HISTORY):
                resume = self._file(LAST) or self.config.ckpt_path
                self.trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=resume, weights_only=True)
            if self.command == "fit":
                best = self._callback(BestCheckpoint)
                self.out = Path(best.dirpath) if best and best.dirpath and not self.out else self.out
                return {}
            has_test = getattr(getattr(self.datamodule, "split", None), "test", 1) > 0
            return (self._test if has_test else self._validate)(self._file(BEST))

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
        configs = [each if each.startswith("{") else read_yaml(Path(each)) for each in typed.config or () if each]
        names_data = any("data" in each for each in configs) or any(arg.split("=")[0] == "--data" for arg in args)
        if checkpoint and not names_data:
            args = [f"--config={json.dumps(stored_config(checkpoint, self.fits))}", *args]
        self.config = parser.parse_args(args)
        if self.config.ckpt_path:
            model = stored_model(checkpoint or read_checkpoint(self.config.ckpt_path), self.config.model.class_path)
            self.config = parser.parse_args([f"--config={json.dumps(model)}", *args])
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
        if self.out and self.command == "test":
            check_no_scores(self.out)

    def _add_configure_optimizers_method_to_model(self, subcommand: str | None) -> None:
        """As LightningCLI does, but late, since the network is built only when the trainer starts."""
        if optimizer := self.config_init.get("optimizer"):
            scheduler = self.config_init.get("lr_scheduler")
            self.model.configure_optimizers = partial(_configure, self.model, optimizer, scheduler)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        added = trainer_arguments(self.config_init.trainer, self.plain_config, self.out, self.fits)
        return super().instantiate_trainer(**added | kwargs)

    def _file(self, name: str) -> Path | None:
        """A file in the run's folder, if it is there yet."""
        return self.out / name if self.out and (self.out / name).exists() else None

    def _callback(self, kind: type[_Callback]) -> _Callback | None:
        return next((each for each in self.trainer.callbacks if isinstance(each, kind)), None)  # type: ignore[attr-defined]

    def _validate(self, checkpoint: str | Path | None) -> dict[str, float]:
        logged = self.trainer.validate(
            self.model, None, checkpoint, datamodule=self.datamodule, verbose=False, weights_only=True
        )
        return {name.removeprefix("val/"): value for name, value in logged[0].items()}

    def _test(self, checkpoint: str | Path | None) -> dict[str, float]:
        logged = self.trainer.test(
            self.model, None, checkpoint, datamodule=self.datamodule, verbose=False, weights_only=True
        )
        self.out = self.out or Path(self.trainer.log_dir or ".")
        recorder = self._callback(ImageScores)
        assert recorder
        evaluation = recorder.evaluation
        scores = {name.removeprefix("test/"): value for name, value in logged[0].items() if name != "test/loss"}
        scores |= evaluation.scores() if evaluation.rows else {}
        if self.trainer.is_global_zero and not self.config.trainer.fast_dev_run:
            check_no_scores(self.out)
            with atomic(self.out / EXAMPLES) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, **evaluation.examples())
            write_results(self.out, evaluation, scores, read_history(self.out))
        return scores


def _configure(module: LightningModule, optimizer_config: Any, scheduler_config: Any) -> Any:
    optimizer = instantiate_class(module.parameters(), optimizer_config)
    if not scheduler_config:
        return BudgetSchedule.attach(optimizer, module.trainer)
    return LightningCLI.configure_optimizers(module, optimizer, instantiate_class(optimizer, scheduler_config))
