"""Scoring the masks that the user gets, with the code of ``ordseg evaluate``."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import torch.distributed
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from ordseg.data.batches import Batch, as_batch
from ordseg.data.sampling import OVERLAP_PIXELS
from ordseg.pipeline import pipeline_of
from ordseg.report.evaluation import Evaluation, check_pixel_size
from ordseg.rules.rule_set import Rules

logger = logging.getLogger(__name__)


class MaskScores(Callback):
    """Decodes and scores each mask of a test or a validation, and logs the scores of all of them.

    It works on one batch in a thread while the network has the next. Validation during a fit skips decoding, and so
    this too.

    Args:
        pixel_size: The length of a pixel, for the surface distances of a test.
        pictures: Whether a test keeps a few pictures for a report.

    Attributes:
        evaluation: Afterwards, the images of all processes.
    """

    evaluation: Evaluation
    _scoring: Future[None] | None

    def __init__(self, pixel_size: float = 1.0, pictures: bool = False) -> None:
        self.pixel_size, self.pictures = check_pixel_size(pixel_size), pictures

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start(pl_module, self.pixel_size, self.pictures)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start(pl_module, pixel_size=None, pictures=False)

    def on_test_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not (isinstance(outputs, dict) and "log_probs" in outputs):
            return
        batch = as_batch(batch)
        count = len(batch["mask"])
        names = batch.get("name", [f"{trainer.global_rank}-{batch_idx}-{k}" for k in range(count)])
        spacings = batch["spacing"] if "pixel_format" in batch else [1.0] * count
        self._wait()
        thread = ThreadPoolExecutor(1)
        self._scoring = thread.submit(self._score, pl_module, outputs, batch, names, spacings)
        thread.shutdown(wait=False)
        if outputs["argmax"].numel() > OVERLAP_PIXELS:
            self._wait()

    on_validation_batch_end = on_test_batch_end

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log("test", trainer, pl_module)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit":
            self._log("val", trainer, pl_module)

    def _start(self, module: LightningModule, pixel_size: float | None, pictures: bool) -> None:
        spec = pipeline_of(module).spec
        self.evaluation = Evaluation(spec.rules or Rules.of_order(spec.order), pixel_size, pictures, spec.rank)
        self._scoring = None

    @torch.inference_mode()
    def _score(
        self, module: Any, outputs: dict[str, Tensor], batch: Batch, names: list[str], spacings: list[Any]
    ) -> None:
        """Decode and score a batch. Its fillers, which come last, have no name."""
        log_probs, argmax = outputs["log_probs"][: len(names)], outputs["argmax"][: len(names)]
        truths, before = batch["mask"].reshape_as(outputs["argmax"]).byte().cpu().numpy(), argmax.cpu().numpy()
        for k, decoded in enumerate(module.decode_images(log_probs, argmax) if names else ()):
            measured = self.evaluation.measure(str(names[k]), truths[k], decoded.labels, spacings[k])
            measured = self.evaluation.with_decoding(measured, before[k], decoded)
            self.evaluation.add(measured, partial(_arrays, batch["image"][k], truths[k], decoded.labels))

    def _wait(self) -> None:
        scoring, self._scoring = self._scoring, None
        if scoring:
            scoring.result()

    def _log(self, stage: str, trainer: Trainer, module: LightningModule) -> None:
        self._wait()
        if trainer.world_size > 1:
            parts: list[Any] = [None] * trainer.world_size
            torch.distributed.all_gather_object(parts, self.evaluation)
            self.evaluation = parts[0]
            for part in parts[1:]:
                self.evaluation.merge(part)
        if self.evaluation.rows:
            module.log_dict({f"{stage}/{name}": value for name, value in self.evaluation.scores().items()})
        for note in self.evaluation.notes() if trainer.is_global_zero else ():
            logger.warning("Note: %s", note)


def _arrays(image: torch.Tensor, truth: Any, mask: Any) -> tuple[Any, Any, Any]:
    return image.cpu().numpy(), truth, mask
