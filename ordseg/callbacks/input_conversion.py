"""Bringing each batch to the values that the weights know, before any step sees it."""

from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from ordseg.data.batches import as_batch
from ordseg.errors import OrdsegError, naming
from ordseg.pipeline import pipeline_of


class InputConversion(Callback):
    """Converts the images of every batch in place, so that no step, and no subclass's step, can forget to.

    The batches of the user's own loader stay as they are. Their range is recorded in training, and checked once the
    fit is over.
    """

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, *args: Any) -> None:
        self._convert(trainer, pl_module, batch)
        pipeline, key = pipeline_of(pl_module), _key_of_images(batch)
        pipeline.is_fitted = True
        if pipeline.spec.pixels is None and key is not None:  # A known format needs no range.
            pipeline.observe(batch[key])

    def _convert(self, trainer: Trainer, pl_module: Any, batch: Any, *args: Any, **kwargs: Any) -> None:
        if (key := _key_of_images(batch)) is None:
            return
        pipeline, pixels = pipeline_of(pl_module), as_batch(batch).get("pixel_format")
        checks_range = trainer.state.fn != "fit" and pl_module.checks_range
        if pixels or pipeline.spec.pixels:
            if isinstance(batch, tuple):
                raise OrdsegError(
                    "this model converts its batches, so your loader must give lists or dicts, not tuples"
                )
            with naming("the data" if pixels else "the batch"):
                batch[key] = pipeline.convert(batch[key], pixels, checks_range)
        elif checks_range:
            pipeline.check_range(batch[key])

    on_validation_batch_start = on_test_batch_start = on_predict_batch_start = _convert


def _key_of_images(batch: Any) -> str | int | None:
    """A subclass with steps of its own may have batches of any form."""
    if isinstance(batch, dict):
        return "image" if "image" in batch else None
    is_pair = isinstance(batch, list | tuple) and len(batch) in (1, 2) and all(map(torch.is_tensor, batch))
    return 0 if is_pair and batch[0].ndim > 3 else None
