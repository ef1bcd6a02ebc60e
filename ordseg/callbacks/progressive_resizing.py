"""Progressive resizing: training on small images first, where a step is several times cheaper."""

import math
from typing import Any

from lightning import Callback, LightningModule, Trainer

from ordseg.callbacks.schedule import schedule_of
from ordseg.data.batches import Batch
from ordseg.grid import Shape
from ordseg.pipeline import pipeline_of
from ordseg.transforms import center_crop

_STAGES = 3
_LEAST_SIDE, _SIDE_STEP = 64, 16


class ProgressiveResizing(Callback):
    """Has the pipeline shrink its images, or cuts the crops smaller, in equal stages of the default schedule.

    Masks are never shrunk, since that would erase thin layers.

    Args:
        start_scale: The share of the full size that the first stage has. The last has all of it.

    Attributes:
        at_full_size: Whether the last step had the full size.
    """

    def __init__(self, start_scale: float) -> None:
        self.start_scale = start_scale
        self.at_full_size = True

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Batch, *args: Any) -> None:
        pipeline, schedule = pipeline_of(pl_module), schedule_of(trainer)
        full = pipeline.spec.crop or pipeline.spec.size
        if not (
            schedule and full and isinstance(batch, dict) and "pixel_format" in batch
        ):  # The user's own batches stay as they are.
            return
        size = self.size_at(schedule.progress, full)
        if pipeline.spec.crop and pipeline.spec.rules and (stack := pipeline.spec.rules.stack):
            across = stack.axis % len(full)  # A stack is never cropped across its layers.
            size = (*size[:across], full[across], *size[across + 1 :])
        self.at_full_size = size == full
        if not pipeline.spec.crop:
            pipeline.reduced_size = None if self.at_full_size else size
        elif not self.at_full_size:
            batch["image"], batch["mask"] = center_crop(batch["image"], size), center_crop(batch["mask"], size)

    def size_at(self, progress: float, full: Shape) -> Shape:
        """The size at a share of the budget."""
        stage = min(int(_STAGES * progress), _STAGES - 1)
        scale = self.start_scale + (1 - self.start_scale) * stage / (_STAGES - 1)
        rounded = (math.ceil(side * scale / _SIDE_STEP) * _SIDE_STEP for side in full)
        return tuple(min(side, max(_LEAST_SIDE, small)) for side, small in zip(full, rounded, strict=True))
