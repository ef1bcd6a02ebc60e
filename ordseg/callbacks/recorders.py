"""Callbacks that gather what a run's report shows."""

import time
from functools import partial
from typing import Any

import torch.distributed
from lightning import Callback, LightningModule, Trainer

from ordseg.data.batches import Batch
from ordseg.report.evaluation import Evaluation, check_pixel_size


class History(Callback):
    """The losses and scores at each validation, with the seconds of training so far. It survives a resume."""

    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start = time.monotonic() - (self.rows[-1]["seconds"] if self.rows else 0)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            when = {"step": trainer.global_step, "seconds": time.monotonic() - self._start}
            self.rows.append(when | {name: float(value) for name, value in trainer.callback_metrics.items()})

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]


class ImageScores(Callback):
    """Scores each test image on its own. Afterwards ``evaluation`` holds the images of all ranks."""

    def __init__(self, pixel_size: float = 1.0) -> None:
        self.pixel_size = check_pixel_size(pixel_size)

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.evaluation = Evaluation(pl_module.order, self.pixel_size)  # type: ignore[arg-type]

    def on_test_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not outputs:
            return
        unnamed = [f"{trainer.global_rank}-{batch_idx}-{k}" for k in range(len(batch["mask"]))]
        tensors = batch["mask"].byte(), outputs["labels"], batch["image"].movedim(1, -1)
        arrays = (each.cpu().numpy() for each in tensors)
        for name, truth, labels, image in zip(batch.get("name", unnamed), *arrays, strict=False):
            self.evaluation.add(self.evaluation.measure(name, truth, labels), partial(tuple, (image, truth, labels)))

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.world_size > 1:
            parts: list[Any] = [None] * trainer.world_size
            torch.distributed.all_gather_object(parts, self.evaluation)
            self.evaluation = parts[0]
            for part in parts[1:]:
                self.evaluation.merge(part)
