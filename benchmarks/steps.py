"""Training steps of a real Trainer: what loading and augmenting add, and the images per second."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from lightning import Callback, Trainer

from benchmarks.measure import Row, duration, write_pairs
from ordseg import OrdinalSegmenter
from ordseg.data import FolderDataModule, SplitRule

CASES = {
    "200x150 PNG": ((150, 200), {}),
    "2048x1024 PNG": ((1024, 2048), {"size": (256, 512)}),
    "2048x1024 PNG, crops": ((1024, 2048), {"crop": 128}),
}
STEPS = 18


class Stopwatch(Callback):
    """Everything between one step's end and the next one's start is loading, moving and augmenting."""

    def __init__(self):
        self.marks = []

    def mark(self, *args):
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.marks.append(time.perf_counter())

    on_train_batch_start = on_train_batch_end = mark


def fit(data, device, steps, *callbacks, **options):
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    precision = "bf16-mixed" if device.type == "cuda" else "32"
    limits = {"max_steps": steps, "limit_val_batches": 0}
    trainer = Trainer(
        accelerator=device.type, devices=1, precision=precision, callbacks=[*callbacks], **limits, **quiet
    )
    trainer.fit(OrdinalSegmenter(encoder_weights=None, **options), data)


class Throughput(Callback):
    """Images per second after a warm-up, with no waiting in between, and the share of time that a GPU works."""

    def __init__(self, warm_up):
        self.warm_up, self.images, self.busy = warm_up, 0, []

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        if trainer.global_step == self.warm_up:
            self.start = time.perf_counter()
        elif trainer.global_step > self.warm_up:
            self.images += len(batch["image"])
            self.rate = self.images / (time.perf_counter() - self.start)
            if module.device.type == "cuda" and trainer.global_step % 20 == 0:
                self.busy.append(torch.cuda.utilization())


def rows(device):
    for title, (shape, options) in CASES.items():
        with TemporaryDirectory() as root:
            data = FolderDataModule(write_pairs(Path(root), 50, shape), list("abc"), split=SplitRule(test=0), **options)
            fit(data, device, STEPS, watch := Stopwatch())
            steps = 500 if device.type == "cuda" else 5
            fit(data, device, steps, flow := Throughput(steps // 5), start_scale=1)
        gaps = np.diff(watch.marks)
        loading, (first, _, full) = np.median(gaps[1::2]), np.median(gaps[::2].reshape(3, -1), axis=1)
        yield Row(
            "Loading and augmenting, against a full step; an early one",
            title,
            duration(loading),
            f"{duration(full)}; {duration(first)}",
            f"{loading / full:.1%}; {loading / first:.1%}",
        )
        busy = f"GPU {np.mean(flow.busy):.0f}% busy" if flow.busy else ""
        yield Row("Training at the full size", title, f"{flow.rate:.3g} images/s", "", busy)
