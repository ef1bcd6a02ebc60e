"""Bringing each batch to the values that the weights know, before any step sees it."""

from typing import Any

from lightning import Callback, LightningModule, Trainer

from ordseg.pipeline import pipeline_of


class InputConversion(Callback):
    """Converts the images of every batch in place, so that no step, and no subclass's step, can forget to.

    The batches of the user's own loader stay as they are. Their range is recorded in training, and checked once the
    fit is over.
    """

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, *args: Any) -> None:
        self._convert(trainer, pl_module, batch)
        pipeline = pipeline_of(pl_module)
        pipeline.is_fitted = True
        if pipeline.spec.pixels is None and _has_images(batch):  # A known format needs no range.
            pipeline.observe(batch["image"])

    def _convert(self, trainer: Trainer, pl_module: LightningModule, batch: Any, *args: Any, **kwargs: Any) -> None:
        if not _has_images(batch):
            return
        pipeline, pixels = pipeline_of(pl_module), batch.get("pixel_format")
        if pixels or pipeline.spec.pixels:
            batch["image"] = pipeline.convert(batch["image"], pixels)
        elif trainer.state.fn != "fit":
            pipeline.check_range(batch["image"])

    on_validation_batch_start = on_test_batch_start = on_predict_batch_start = _convert


def _has_images(batch: Any) -> bool:
    """A subclass with steps of its own may have batches of any form."""
    return isinstance(batch, dict) and "image" in batch
