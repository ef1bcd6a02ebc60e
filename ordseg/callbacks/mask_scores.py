"""Scoring the masks that the user gets, with the code of ``ordseg evaluate``."""

from functools import partial
from typing import Any

import torch.distributed
from lightning import Callback, LightningModule, Trainer

from ordseg.data.batches import Batch
from ordseg.pipeline import pipeline_of
from ordseg.report.evaluation import Evaluation, check_pixel_size


class MaskScores(Callback):
    """Scores each decoded mask of a test or a validation, and logs the scores of all of them.

    Validation during a fit skips decoding, and so this too.

    Args:
        pixel_size: The length of a pixel, for the surface distances of a test.
        pictures: Whether a test keeps a few pictures for a report.

    Attributes:
        evaluation: Afterwards, the images of all processes.
    """

    evaluation: Evaluation

    def __init__(self, pixel_size: float = 1.0, pictures: bool = False) -> None:
        self.pixel_size, self.pictures = check_pixel_size(pixel_size), pictures

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        spec = pipeline_of(pl_module).spec
        self.evaluation = Evaluation(spec.order, self.pixel_size, self.pictures, spec.rank)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        spec = pipeline_of(pl_module).spec
        self.evaluation = Evaluation(spec.order, pixel_size=None, pictures=False, rank=spec.rank)

    def on_test_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if trainer.state.fn == "fit" or not (isinstance(outputs, dict) and "labels" in outputs):
            return
        count = len(batch["mask"])
        names = batch.get("name", [f"{trainer.global_rank}-{batch_idx}-{k}" for k in range(count)])
        spacings = batch["spacing"] if "pixel_format" in batch else [1.0] * count
        truths, masks = batch["mask"].byte().cpu().numpy(), outputs["labels"].cpu().numpy()
        for k, (name, spacing) in enumerate(zip(names, spacings, strict=True)):
            measured = self.evaluation.measure(str(name), truths[k], masks[k], spacing)
            self.evaluation.add(measured, partial(_arrays, batch["image"][k], truths[k], masks[k]))

    on_validation_batch_end = on_test_batch_end

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log("test", trainer, pl_module)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit":
            self._log("val", trainer, pl_module)

    def _log(self, stage: str, trainer: Trainer, module: LightningModule) -> None:
        if trainer.world_size > 1:
            parts: list[Any] = [None] * trainer.world_size
            torch.distributed.all_gather_object(parts, self.evaluation)
            self.evaluation = parts[0]
            for part in parts[1:]:
                self.evaluation.merge(part)
        if self.evaluation.rows:
            module.log_dict({f"{stage}/{name}": value for name, value in self.evaluation.scores().items()})


def _arrays(image: torch.Tensor, truth: Any, mask: Any) -> tuple[Any, Any, Any]:
    return image.cpu().numpy(), truth, mask
