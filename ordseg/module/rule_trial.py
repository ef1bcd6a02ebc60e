"""Trying each rule on the validation set, once a fit is over."""

from collections.abc import Iterator
from contextlib import contextmanager
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.utilities import rank_zero_info, rank_zero_warn

from ordseg.callbacks.lookup import callbacks_of, data_of, holds_all_weights
from ordseg.checkpoint import KEY
from ordseg.data.base import OrdinalDataModule
from ordseg.errors import OrdsegError
from ordseg.functional.consistent_labels import decode_batch
from ordseg.functional.tensor_counts import most_probable
from ordseg.models.evaluation_mode import in_evaluation_mode
from ordseg.pipeline import pipeline_of
from ordseg.rules.rule_set import Rules
from ordseg.rules.sentences import verdict_lines
from ordseg.rules.verdicts import judge
from ordseg.scores import class_dice, count_confusion


class RuleTrial(Callback):
    """Scores the best weights with and without each rule, and records the verdicts in the module and checkpoints."""

    def __init__(self) -> None:
        self._is_done = False

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data, pipeline = data_of(trainer), pipeline_of(pl_module)
        rules, rank = pipeline.spec.rules, pipeline.spec.rank
        skipped = self._is_done or trainer.limit_val_batches == 0
        if skipped or not (data and data.learn_rules and rules and rules.names(rank)):
            return
        self._is_done = True
        with _best_weights(trainer, pl_module), in_evaluation_mode(pl_module), torch.no_grad():
            pipeline.verdicts = judge(rules, rank, lambda tried: _dice_under(tried, trainer, pl_module, data))
        rank_zero_info(
            "\n".join(["Rules, tried on the validation set:", *verdict_lines(rules, rank, pipeline.verdicts)])
        )

        for path in _saved_checkpoints(trainer) if trainer.is_global_zero else ():
            if checkpoint := _read(trainer, path):
                checkpoint[KEY]["verdicts"] = pipeline.describe()["verdicts"]
                trainer.strategy.checkpoint_io.save_checkpoint(checkpoint, path)
        trainer.strategy.barrier()

    on_fit_end = on_train_end  # A run that was killed after its last step resumes without any training.


def _dice_under(tried: list[Rules], trainer: Trainer, module: Any, data: OrdinalDataModule) -> list[float]:
    pipeline = pipeline_of(module)
    count = len(pipeline.spec.order)
    confusion = np.zeros((len(tried), count, count), np.int64)
    for batch in data.whole_images("val"):
        images = pipeline.convert(batch["image"].to(module.device), batch["pixel_format"], checks_range=False)
        log_probs = pipeline.log_probs(module.predict_logits(images))
        argmax, log_probs = most_probable(log_probs).cpu(), log_probs.cpu()
        for counts, rules in zip(confusion, tried, strict=True):
            for truth, decoded in zip(batch["mask"].numpy(), decode_batch(argmax, log_probs, rules), strict=True):
                counts += count_confusion(truth, decoded.labels, count)
    of_all = trainer.strategy.reduce(torch.from_numpy(confusion).to(trainer.strategy.root_device), reduce_op="sum")
    return [float(np.nanmean(class_dice(counts))) for counts in of_all.cpu().numpy()]


@contextmanager
def _best_weights(trainer: Trainer, module: LightningModule) -> Iterator[None]:
    """Lend the module the weights of the best checkpoint, if one has been kept."""
    pipeline = pipeline_of(module)
    watching = [each for each in callbacks_of(trainer, ModelCheckpoint) if each.monitor and each.best_model_path]
    best: Any = None
    if watching and holds_all_weights(trainer):
        if trainer.is_global_zero and (checkpoint := _read(trainer, watching[0].best_model_path)):
            best = checkpoint["state_dict"], checkpoint[KEY]["reduced_size"]
        best = trainer.strategy.broadcast(best)
    if best is None:
        yield
        return
    own = {name: value.clone() for name, value in module.state_dict().items()}, pipeline.reduced_size
    module.load_state_dict(best[0])
    pipeline.reduced_size = best[1]
    try:
        yield
    finally:
        module.load_state_dict(own[0])
        pipeline.reduced_size = own[1]


def _saved_checkpoints(trainer: Trainer) -> set[str]:
    savers = callbacks_of(trainer, ModelCheckpoint)
    paths = {path for each in savers for path in (each.best_model_path, each.last_model_path, *each.best_k_models)}
    return {path for path in paths if path}


def _read(trainer: Trainer, path: str) -> dict[str, Any] | None:
    try:
        return trainer.strategy.checkpoint_io.load_checkpoint(path, weights_only=True)
    except (OSError, UnpicklingError, OrdsegError):  # It is gone, or a callback has put more than plain values into it.
        rank_zero_warn(f"{path} cannot be read as plain values, so it has no part in the trial of the rules")
        return None
