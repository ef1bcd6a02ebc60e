"""One run of ``fit``, ``validate``, ``test`` or ``train``, set up by LightningCLI."""

import argparse
import json
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from lightning import LightningDataModule, LightningModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, LRSchedulerTypeTuple, instantiate_class
from lightning.pytorch.utilities import rank_zero_info
from torch.optim import Optimizer

from ordseg.callbacks.best_and_last import BEST, LAST, BestCheckpoint
from ordseg.callbacks.lookup import callbacks_of
from ordseg.callbacks.mask_scores import MaskScores
from ordseg.callbacks.schedule import BudgetSchedule
from ordseg.callbacks.stopping import MONITOR
from ordseg.catalog.recipe import RECIPE, Recipe
from ordseg.checkpoint import read_checkpoint
from ordseg.data import OrdinalDataModule
from ordseg.errors import OrdsegError, check_choice
from ordseg.experiments.defaults import earlier_defaults, recipe_in
from ordseg.experiments.parser import Parser
from ordseg.experiments.run_folder import HISTORY, check_no_scores, claimed, read_history
from ordseg.experiments.stored_config import stored_config, stored_model
from ordseg.experiments.trainer_setup import TRAINER_DEFAULTS, trainer_arguments
from ordseg.files.configs import read_yaml
from ordseg.files.writing import atomic
from ordseg.module import OrdinalSegmenter
from ordseg.report.page import EXAMPLES, METRICS, write_results
from ordseg.scores.table import Mode


class Run(LightningCLI):
    """Parses a command's arguments and builds its module, data and trainer. :meth:`execute` then runs it.

    Args:
        command: ``fit``, ``validate``, ``test``, or ``train`` for a fit and then a test of the best checkpoint.
        args: The command line after the command's name.
    """

    out: Path | None
    """Where the files are: ``--out``, or else Lightning's numbered folder once the run has one."""
    plain_config: dict[str, Any]
    recipe: Recipe
    """The defaults in force: today's, or those that the run in ``out`` began with."""

    def __init__(self, command: str, args: list[str], description: str | None = None) -> None:
        self.command = command
        self.fits = command in ("fit", "train")
        super().__init__(
            OrdinalSegmenter,
            LightningDataModule,
            save_config_callback=None,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_kwargs={"prog": f"ordseg {command}", "description": description},
            parser_class=Parser,
            subclass_mode_model=True,
            subclass_mode_data=True,
            args=args,
            run=False,
            auto_configure_optimizers=False,  # It would need the network before the trainer starts.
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
                folders = [Path(best.dirpath) for best in callbacks_of(self.trainer, BestCheckpoint) if best.dirpath]
                self.out = self.out or next(iter(folders), None)
                return {}
            has_test = not isinstance(self.datamodule, OrdinalDataModule) or self.datamodule.split.test > 0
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
        add("--monitor_mode", type=Mode | None, help="Whether that score should be low or high, if it is your own.")
        add("--pixel_size", type=float, default=1.0, help="The length of a pixel, for surface distances.")
        parser.add_optimizer_args((Optimizer,))
        parser.add_lr_scheduler_args(LRSchedulerTypeTuple)
        parser.set_defaults({"model": {"class_path": "ordseg.OrdinalSegmenter"}})
        parser.set_defaults({"data": {"class_path": "ordseg.data.FolderDataModule"}})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        """Lay the checkpoint's settings under the user's, where LightningCLI would lay them on top."""
        peek = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        peek.add_argument("--ckpt_path", nargs="?")
        peek.add_argument("-c", "--config", action="append", nargs="?")
        typed = peek.parse_known_args(args)[0]
        config_name = Path(typed.config[0] or "").stem if typed.config else "run"
        path = typed.ckpt_path if typed.ckpt_path != "null" else None
        checkpoint = read_checkpoint(path) if path else None
        configs = [each if each.startswith("{") else read_yaml(Path(each)) for each in typed.config or () if each]
        names_data = any("data" in each for each in configs) or any(arg.split("=")[0] == "--data" for arg in args)
        if checkpoint and not names_data:
            args = [f"--config={json.dumps(stored_config(checkpoint, self.fits))}", *args]
        self.config = parser.parse_args(args)
        for data in (each["data"] for each in configs if isinstance(each, dict) and isinstance(each.get("data"), dict)):
            # The parser passes over a misspelt key whose value is {}, and that is how a rule is switched off.
            for key in (key for key, value in (data.get("init_args") or data).items() if value == {}):
                check_choice("data: key", key, ["init_args", "dict_kwargs", *vars(self.config.data.init_args)])
        if not (self.config.ckpt_path or self.fits):
            raise OrdsegError(f"ordseg {self.command} needs --ckpt_path; without it the network is untrained")

        out = self.config.out or (f"runs/{config_name[:60]}" if self.command == "train" else None)
        self.out = Path(out).expanduser() if out else None
        self.recipe = (recipe_in(self.out) if self.out and self.fits else None) or RECIPE
        beneath = self._earlier_defaults()
        if self.config.ckpt_path:
            beneath |= stored_model(checkpoint or read_checkpoint(self.config.ckpt_path), self.config.model.class_path)
        if beneath:
            self.config = parser.parse_args([f"--config={json.dumps(beneath)}", *args])

    def _earlier_defaults(self) -> dict[str, Any]:
        """The sections that give a run the defaults that it began with. The user's options are laid over them."""
        sections: dict[str, Any] = {}
        for section, option, then, today in earlier_defaults(self.recipe):
            given = self.config[section]
            if given.get(f"init_args.{option}") == today:
                sections.setdefault(section, {"class_path": given.class_path, "init_args": {}})
                sections[section]["init_args"][option] = then
        return sections

    def before_instantiate_classes(self) -> None:
        trainer = self.config.trainer
        if trainer.max_epochs is None and trainer.max_steps == -1 and trainer.max_time is None:
            for limit, amount in self.recipe.budget.items():
                trainer[limit] = amount
        if self.config.get("lr_scheduler") and not self.config.get("optimizer"):
            raise OrdsegError("--lr_scheduler needs an --optimizer too")
        self.plain_config = yaml.safe_load(self.parser.dump(self.config, skip_none=False))
        for name in ("out", "ckpt_path"):
            del self.plain_config[name]
        if self.out and self.command == "test":
            check_no_scores(self.out)

    def after_instantiate_classes(self) -> None:
        in_force = {"model": self.model.options, "data": self.datamodule}
        for section, option, then, today in earlier_defaults(self.recipe):
            out_of_reach = option not in self.config[section].get("init_args", {})
            if out_of_reach and getattr(in_force[section], option, then) == today:
                raise OrdsegError(
                    f"{self.out} began when {option} was {then} by default, and {self.config[section].class_path} "
                    "does not take it; have it pass **kwargs on, or choose a new --out"
                )
        if optimizer := self.config_init.get("optimizer"):
            scheduler = self.config_init.get("lr_scheduler")
            self.model.configure_optimizers = partial(_configure, self.model, optimizer, scheduler)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        added = trainer_arguments(self.config_init.trainer, self.plain_config, self.recipe, self.out, self.fits)
        return super().instantiate_trainer(**added | kwargs)

    def _file(self, name: str) -> Path | None:
        """A file in the run's folder, if it is there yet."""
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
        self.out = self.out or Path(self.trainer.log_dir or ".")
        evaluation = callbacks_of(self.trainer, MaskScores)[0].evaluation
        scores = {name.removeprefix("test/"): value for name, value in logged[0].items() if name != "test/loss"}
        scores |= evaluation.scores() if evaluation.rows else {}  # Logging has rounded these to float32.
        if self.trainer.is_global_zero and not self.config.trainer.fast_dev_run:
            check_no_scores(self.out)
            with atomic(self.out / EXAMPLES) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, **evaluation.examples())
            write_results(self.out, evaluation, scores, read_history(self.out), self.model.enforcement.lines())
        return scores


def _configure(module: LightningModule, optimizer_config: Any, scheduler_config: Any) -> Any:
    optimizer = instantiate_class(module.parameters(), optimizer_config)
    if not scheduler_config:
        return BudgetSchedule.attach(optimizer, module.trainer)
    return LightningCLI.configure_optimizers(module, optimizer, instantiate_class(optimizer, scheduler_config))
