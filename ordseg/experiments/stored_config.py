"""The config that a checkpoint carries, so that commands work from the checkpoint alone.

A config can name any class, and a checkpoint may come from a stranger. So it is used only if every class in it
is on a short list.
"""

from collections.abc import Iterator
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

import ordseg.callbacks
import ordseg.data
from ordseg.checkpoint import KEY
from ordseg.errors import OrdsegError
from ordseg.experiments.options import LIMITS, CommandLine
from ordseg.files.configs import import_named
from ordseg.module import OrdinalSegmenter
from ordseg.module.loading import BUILT_IN
from ordseg.module.model_entry import arguments_for, class_path

_OF_TRAINING = ("trainer", "seed_everything", "monitor", "monitor_mode", "optimizer", "lr_scheduler")
OF_THE_MACHINE = (
    *("accelerator", "devices", "num_nodes", "strategy", "plugins", "logger", "profiler", "default_root_dir"),
    *("sync_batchnorm", "enable_progress_bar", "model_registry"),
)
"""The Trainer's options that a checkpoint does not bring along."""
_SCHEDULERS = (
    "ConstantLR",
    "CosineAnnealingLR",
    "ExponentialLR",
    "MultiStepLR",
    "OneCycleLR",
    "PolynomialLR",
    "StepLR",
)
_TRUSTED = {
    *(f"ordseg.callbacks.{name}" for name in ordseg.callbacks.__all__),
    *(f"ordseg.data.{name}" for name in ordseg.data.__all__ if name.endswith("DataModule")),
    *(f"lightning.pytorch.callbacks.{name}" for name in ("EarlyStopping", "LearningRateMonitor")),
    *(f"torch.optim.{name}" for name in torch.optim.__all__),
    *(f"torch.optim.lr_scheduler.{name}" for name in _SCHEDULERS),
    "lightning.pytorch.cli.ReduceLROnPlateau",
}


class StoreConfig(Callback):
    """Puts the run's config into each checkpoint."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint.setdefault(KEY, {})["config"] = self.config


def stored_config(checkpoint: dict[str, Any], resuming: bool, line: CommandLine) -> dict[str, Any]:
    """The options of a checkpoint's run, the model's aside, for a command line to override.

    A line with a data section of its own is a whole config, and takes only what is needed to read the scores.
    """
    config = checkpoint[KEY].get("config", {})
    sections = ["pixel_size"]
    if not line.names_data:
        sections += ["data", *(_OF_TRAINING if resuming else ())]
    kept = {name: config[name] for name in sections if config.get(name) is not None}
    if "trainer" in kept:
        # A limit that has been reached must not stand in the way of a new one of another kind.
        dropped = (*OF_THE_MACHINE, *(LIMITS if line.sets_a_limit else ()))
        kept["trainer"] = {name: value for name, value in kept["trainer"].items() if name not in dropped}
    callbacks = kept.get("trainer", {}).get("callbacks") or []
    objects = [kept[name] for name in ("data", "optimizer", "lr_scheduler") if name in kept]
    objects += callbacks if isinstance(callbacks, list) else [callbacks]
    named = [each.get("class_path") if isinstance(each, dict) else each for each in objects] + list(_classes(kept))
    if strangers := [name for name in named if not isinstance(name, str) or name not in _TRUSTED]:
        raise OrdsegError(
            f"the checkpoint's config names {strangers[0]}, which is loaded only at your request; "
            "pass the run's config.yaml with --config"
        )
    return kept


def stored_model(checkpoint: dict[str, Any], named: str) -> dict[str, Any]:
    """The model section for the class that the user has ``named``, or for the checkpoint's if it is ours."""
    if named == class_path(OrdinalSegmenter) and checkpoint[KEY]["module"] in BUILT_IN:
        named = checkpoint[KEY]["module"]
    arguments = arguments_for(import_named(named), checkpoint)
    if strangers := list(_classes(arguments)):  # the parser would build them, even inside arch_kwargs
        raise OrdsegError(f"the checkpoint's arguments name {strangers[0]}, and ordseg loads no class for a checkpoint")
    return {"model": {"class_path": named, "init_args": arguments}}


def _classes(value: Any) -> Iterator[Any]:
    if isinstance(value, dict) and "class_path" in value:
        yield value["class_path"]
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _classes(inner)
