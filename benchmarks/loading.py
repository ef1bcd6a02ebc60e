"""Loading and augmenting, as a share of the step of a real Trainer."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from lightning import Callback, Trainer

from benchmarks.measure import Row, duration, write_pairs
from ordseg import OrdinalSegmenter
from ordseg.data import FolderDataModule, SplitRule


class Stopwatch(Callback):
    """Everything between one step's end and the next one's start is loading, moving and augmenting."""

    def __init__(self):
        self.marks = []

    def mark(self, *args):
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.marks.append(time.perf_counter())

    on_train_batch_start = on_train_batch_end = mark


def rows(device):
    cases = {
        "200x150 PNG": ((150, 200), {}),
        "2048x1024 PNG": ((1024, 2048), {"size": (256, 512)}),
        "2048x1024 PNG, crops": ((1024, 2048), {"crop": 128}),
    }
    for title, (shape, options) in cases.items():
        with TemporaryDirectory() as root:
            data = FolderDataModule(write_pairs(Path(root), 50, shape), list("abc"), split=SplitRule(test=0), **options)
            watch, quiet = Stopwatch(), {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
            precision = "bf16-mixed" if device.type == "cuda" else "32"
            trainer = Trainer(
                accelerator=device.type, devices=1, precision=precision, max_steps=10, limit_val_batches=0,
                callbacks=[watch], enable_model_summary=False, **quiet,
            )  # fmt: skip
            trainer.fit(OrdinalSegmenter(encoder_weights=None, start_scale=1), data)
        gaps = np.diff(watch.marks)
        step, loading = np.median(gaps[::2]), np.median(gaps[1::2])
        yield Row(
            "Loading and augmenting, against a step", title, duration(loading), duration(step), f"{loading / step:.1%}"
        )
