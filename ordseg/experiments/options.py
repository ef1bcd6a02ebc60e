"""Laying a command's options over those of a checkpoint, so that whatever is typed wins or is refused."""

import argparse
import inspect
import json
from pathlib import Path
from typing import Any, NamedTuple, Self

from ordseg.errors import OrdsegError
from ordseg.files.configs import parse_yaml, read_yaml
from ordseg.models.factory import PAPER_UNET
from ordseg.module import OrdinalSegmenter

LIMITS = {"max_epochs": None, "max_steps": -1, "max_time": None}
"""The Trainer's limits, each with the value that switches it off."""


class CommandLine(NamedTuple):
    """What has to be known of a command line before it can be parsed.

    Attributes:
        args: All its words.
        ckpt_path: The checkpoint that it names.
        configs: The contents of its configs.
        config_name: The name of the first of those.
    """

    args: list[str]
    ckpt_path: str | None
    configs: list[dict[str, Any]]
    config_name: str

    @classmethod
    def of(cls, args: list[str]) -> Self:
        """Read the configs that ``args`` names."""
        peek = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        peek.add_argument("--ckpt_path", nargs="?")
        peek.add_argument("-c", "--config", action="append", nargs="?")
        typed = peek.parse_known_args(args)[0]
        sources = [each for each in typed.config or () if each]
        configs = [parse_yaml(each, "--config") if each.startswith("{") else read_yaml(Path(each)) for each in sources]
        name = Path(sources[0]).stem if sources else "run"
        return cls(args, typed.ckpt_path if typed.ckpt_path != "null" else None, configs, name)

    @property
    def names_data(self) -> bool:
        """Whether it brings a data section of its own, and so needs none from a checkpoint."""
        return any("data" in each for each in self.configs) or self.types("data")

    @property
    def sets_a_limit(self) -> bool:
        """Whether it says for how long to train."""
        trainers = [each.get("trainer") for each in self.configs]
        in_configs = any(isinstance(each, dict) and each.keys() & LIMITS.keys() for each in trainers)
        return in_configs or any(self.types(f"trainer.{limit}") for limit in LIMITS)

    def types(self, option: str) -> bool:
        """Whether an option, such as ``model.lr``, stands on the command line itself."""
        return any(arg.split("=")[0].replace(".init_args", "") == f"--{option}" for arg in self.args)

    def over(self, beneath: dict[str, Any]) -> list[str]:
        """The arguments, with a config that they override."""
        return [f"--config={json.dumps(beneath)}", *self.args] if beneath else self.args


def check_nothing_typed_is_ignored(
    line: CommandLine, config: dict[str, Any], stored: dict[str, Any], fits: bool
) -> None:
    """Raise for each option that the others, or the checkpoint, would leave without effect.

    Args:
        line: The command line.
        config: All the options in force.
        stored: Those of the checkpoint's run; empty without one.
        fits: Whether the command trains.
    """
    if not fits:
        before, now = (each.get("data", {}).get("init_args", {}) for each in (stored, config))
        for name in ("size", "crop"):
            if line.types(f"data.{name}") and now.get(name) != before.get(name):
                raise OrdsegError(f"a model is scored at the {name} that it was trained with; leave --data.{name} out")
        return
    if config.get("lr_scheduler") and not config.get("optimizer"):
        raise OrdsegError("--lr_scheduler needs an --optimizer too")
    model, before = (each.get("model", {}).get("init_args", {}) for each in (config, stored))
    defaults = inspect.signature(OrdinalSegmenter).parameters
    for name in ("lr", "encoder_lr_factor", "weight_decay") if config.get("optimizer") else ():
        if name in model and model[name] not in (defaults[name].default, before.get(name)):
            raise OrdsegError(f"model.{name} is for the default optimizer; with yours, set --optimizer's own options")
    if line.types("model.encoder_name") and (model.get("network") or model.get("arch") == PAPER_UNET):
        raise OrdsegError("this network has no encoder to choose; leave --model.encoder_name out, or set --model.arch")
    if line.ckpt_path and line.types("model.init_from"):
        raise OrdsegError("--ckpt_path resumes a run, and --model.init_from begins a new one; give one of them")
    if stored and _fixed_by_optimizer_state(stored) != _fixed_by_optimizer_state(config):
        raise OrdsegError(
            "the checkpoint holds the state of another optimizer or lr_scheduler; leave those as its run had them, "
            "or take only its weights with --model.init_from"
        )


def _fixed_by_optimizer_state(config: dict[str, Any]) -> tuple[Any, Any]:
    """The default schedule takes new settings of the optimizer. Any other restores the old ones with its state."""
    optimizer, scheduler = config.get("optimizer"), config.get("lr_scheduler")
    return (optimizer, scheduler) if scheduler else ((optimizer or {}).get("class_path"), None)
