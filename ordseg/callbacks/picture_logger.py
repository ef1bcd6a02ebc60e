"""Pictures of the validation set in TensorBoard."""

import time
from typing import Any

import numpy as np
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor

from ordseg.data.batches import Batch, as_batch
from ordseg.report.pictures import panels


class PictureLogger(Callback):
    """Logs image, truth, argmax and forbidden contacts side by side.

    Args:
        count: How many images of the first validation batch to show.
        min_seconds: The least time between two sets of pictures. The last validation is always shown.

    Example:
        >>> trainer = Trainer(callbacks=[PictureLogger(count=2)])  # doctest: +SKIP
    """

    def __init__(self, count: int = 4, min_seconds: float = 30) -> None:
        self.count, self.min_seconds = count, min_seconds
        self._shown = -np.inf
        self._kept: list[Tensor] = []

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        due = trainer.should_stop or time.monotonic() - self._shown >= self.min_seconds
        if (
            batch_idx
            or not due
            or trainer.sanity_checking
            or not trainer.is_global_zero
            or "argmax" not in (outputs or {})
        ):
            return
        self._shown = time.monotonic()
        batch = as_batch(batch)
        tensors = batch["image"], batch["mask"].reshape_as(outputs["argmax"]), outputs["argmax"]
        self._kept = [tensor[: self.count] for tensor in tensors]  # Fetching them now would wait for the device.

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        kept, self._kept = self._kept, []
        boards = [logger for logger in trainer.loggers if isinstance(logger, TensorBoardLogger)]
        if not (kept and boards):
            return
        arrays = kept[0].cpu().numpy(), *(labels.byte().cpu().numpy() for labels in kept[1:])
        for number, (image, truth, labels) in enumerate(zip(*arrays, strict=True)):
            drawn = panels(image, truth, labels, pl_module.order)  # type: ignore[arg-type]
            row = np.hstack([drawn[name] for name in ("image", "truth", "prediction", "forbidden contacts")])
            for board in boards:
                board.experiment.add_image(f"val/{number}", row, trainer.global_step, dataformats="HWC")
