"""What a run adds to the Trainer arguments that the user gave."""

from pathlib import Path
from typing import Any

from jsonargparse import Namespace
from lightning import Callback
from lightning.pytorch.callbacks import EarlyStopping, ProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins import CheckpointIO

from ordseg.callbacks import AnnealThenStop, PictureLogger
from ordseg.callbacks.best_and_last import BestCheckpoint, LastCheckpoint
from ordseg.callbacks.guards import SeedEachEpoch
from ordseg.callbacks.history import History
from ordseg.callbacks.mask_scores import MaskScores
from ordseg.callbacks.progress_lines import progress_bar
from ordseg.callbacks.stopping import mode_of
from ordseg.callbacks.validation_timing import SpaceValidations
from ordseg.checkpoint import AtomicCheckpointIO
from ordseg.errors import OrdsegError
from ordseg.experiments.run_folder import RecordRun
from ordseg.experiments.stored_config import StoreConfig

TRAINER_DEFAULTS = {
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_model_summary": False,
    "check_val_every_n_epoch": None,  # see SpaceValidations
}


def trainer_arguments(given: Namespace, config: dict[str, Any], out: Path | None, fits: bool) -> dict[str, Any]:
    """The arguments to replace. The user's callbacks all stay, and ours give way to theirs of the same kind.

    Args:
        given: The user's Trainer arguments, instantiated.
        config: The run's whole config, as plain values.
        out: The run's folder, if it has one.
        fits: Whether the run trains.
    """
    if any(word in str(given.strategy) for word in ("spawn", "fork", "notebook")):
        raise OrdsegError(f"strategy={given.strategy!r} would lose the results in its child processes; use ddp")
    theirs, plugins = _as_list(given.callbacks), _as_list(given.plugins)
    if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
        plugins.append(AtomicCheckpointIO())
    monitor, stated_mode = config["monitor"], config["monitor_mode"]
    optional: dict[type, Callback | None] = {
        PictureLogger: PictureLogger(),
        ProgressBar: None if given.enable_progress_bar is False else progress_bar(),
        EarlyStopping: AnnealThenStop(monitor, mode=stated_mode) if fits and given.limit_val_batches != 0 else None,
    }
    ours = [each for kind, each in optional.items() if each and not any(isinstance(c, kind) for c in theirs)]
    ours.append(MaskScores(config["pixel_size"], pictures=True))

    arguments: dict[str, Any] = {}
    if given.check_val_every_n_epoch is None and type(given.val_check_interval) is not int:
        arguments["check_val_every_n_epoch"] = 1
        # These look for a validation score after every epoch.
        watched = config.get("lr_scheduler") or any(type(each) is EarlyStopping for each in theirs)
        ours += [] if watched or given.val_check_interval is not None else [SpaceValidations()]
    if fits and given.enable_checkpointing is not False and not given.fast_dev_run:
        history, best = History(), BestCheckpoint(out, monitor, mode_of(monitor, stated_mode))
        ours += [SeedEachEpoch(config["seed_everything"]), StoreConfig(config)]
        ours += [history, RecordRun(history, best), best, LastCheckpoint(out)]
    if out and given.default_root_dir is None:
        arguments["default_root_dir"] = out  # Under SLURM, Lightning saves and resumes checkpoints there unasked.
    if out and given.logger in (None, True):
        arguments["logger"] = TensorBoardLogger(out, name="", version="tensorboard", default_hp_metric=False)
    return arguments | {"callbacks": theirs + ours, "plugins": plugins}


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]
