"""From a command line to a module, its data and a trainer, by LightningCLI."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from lightning import LightningDataModule, LightningModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, LRSchedulerTypeTuple, instantiate_class
from torch.optim import Optimizer

from ordseg.callbacks.schedule import BudgetSchedule
from ordseg.callbacks.stopping import MONITOR
from ordseg.catalog.recipe import RECIPE, Recipe
from ordseg.checkpoint import KEY, read_checkpoint
from ordseg.errors import OrdsegError, check_choice
from ordseg.experiments.defaults import earlier_defaults
from ordseg.experiments.format_1_folders import record_of
from ordseg.experiments.options import LIMITS, CommandLine, check_nothing_typed_is_ignored
from ordseg.experiments.parser import Parser
from ordseg.experiments.stored_config import stored_config, stored_model
from ordseg.experiments.trainer_setup import TRAINER_DEFAULTS, trainer_arguments
from ordseg.module import OrdinalSegmenter
from ordseg.scores.table import Mode


class RunSetup(LightningCLI):
    """Parses a command's arguments and builds its module, data and trainer.

    Args:
        command: ``fit``, ``validate``, ``test``, or ``train`` for a fit and then a test of the best checkpoint.
        args: The command line after the command's name.
    """

    out: Path | None
    """Where the files are: ``--out``, or else Lightning's numbered folder once the run has one."""
    plain_config: dict[str, Any]
    recipe: Recipe
    """The defaults in force: today's, or those that the run in ``out`` began with."""
    first_step: int
    """The steps that ``--ckpt_path`` has been trained for."""
    _stored_options: dict[str, Any]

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
        line = self._line = CommandLine.of(args)
        checkpoint = read_checkpoint(line.ckpt_path) if line.ckpt_path else None
        stored = stored_config(checkpoint, self.fits, line) if checkpoint else {}
        self.config = parser.parse_args(line.over(stored))
        for data in (each["data"] for each in line.configs if isinstance(each.get("data"), dict)):
            # The parser passes over a misspelt key whose value is {}, and that is how a rule is switched off.
            for key in (key for key, value in (data.get("init_args") or data).items() if value == {}):
                check_choice("data: key", key, ["init_args", "dict_kwargs", *vars(self.config.data.init_args)])
        if not (self.config.ckpt_path or self.fits):
            raise OrdsegError(f"ordseg {self.command} needs --ckpt_path; without it the network is untrained")

        out = self.config.out or (f"runs/{line.config_name[:60]}" if self.command == "train" else None)
        self.out = Path(out).expanduser() if out else None
        record = record_of(self.out) if self.out and self.fits else None
        self.recipe = record.defaults if record else RECIPE
        self._has_begun = bool(self.out and record and any(self.out.glob("*.ckpt")))
        beneath = self._earlier_defaults()
        self._stored_options, self.first_step = {}, 0
        if self.config.ckpt_path:
            checkpoint = checkpoint or read_checkpoint(self.config.ckpt_path)
            self._stored_options, self.first_step = checkpoint[KEY].get("config", {}), checkpoint.get("global_step", 0)
            beneath |= stored_model(checkpoint, self.config.model.class_path)
        if beneath:
            self.config = parser.parse_args([f"--config={json.dumps(beneath)}", *line.over(stored)])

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
        if all(trainer[limit] == off for limit, off in LIMITS.items()):
            for limit, amount in self.recipe.budget.items():
                trainer[limit] = amount
        self.plain_config = yaml.safe_load(self.parser.dump(self.config, skip_none=False))
        for name in ("out", "ckpt_path"):
            del self.plain_config[name]
        if not self._has_begun:  # Such a run is checked against its own record.
            check_nothing_typed_is_ignored(self._line, self.plain_config, self._stored_options, self.fits)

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
        added = trainer_arguments(self.config_init.trainer, self.plain_config, self.out, self.fits)
        return super().instantiate_trainer(**added | kwargs)


def _configure(module: LightningModule, optimizer_config: Any, scheduler_config: Any) -> Any:
    optimizer = instantiate_class(module.parameters(), optimizer_config)
    if not scheduler_config:
        return BudgetSchedule.attach(optimizer, module.trainer)
    return LightningCLI.configure_optimizers(module, optimizer, instantiate_class(optimizer, scheduler_config))
