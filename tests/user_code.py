"""What a user might write in a project of their own."""

import os
import signal
from pathlib import Path

import torch
from lightning import Callback
from torch import nn

from ordseg import OrdinalSegmenter
from ordseg.callbacks import Regularizer
from ordseg.data import FolderDataModule
from ordseg.errors import OrdsegError


class Entropy(Regularizer):
    def term(self, prediction):
        return -(prediction.probs * prediction.log_probs).sum(dim=1).mean()


class Explodes(Regularizer):
    def __init__(self, after: int):
        super().__init__(weight=1.0)
        self.left = after

    def term(self, prediction):
        self.left -= 1
        return prediction.probs.mean() * (1 if self.left >= 0 else torch.nan)


class SmallNetwork(nn.Sequential):
    def __init__(self, in_channels: int = 3, classes: int = 3, width: int = 8):
        super().__init__(
            nn.Conv2d(in_channels, width, 3, padding=1), nn.ReLU(), nn.Dropout(0.1), nn.Conv2d(width, classes, 1)
        )


class SmallSegmenter(OrdinalSegmenter):
    def __init__(self, width: int = 8, **kwargs):
        super().__init__(**kwargs)

    def build_network(self, in_channels, out_channels):
        return SmallNetwork(in_channels, out_channels, self.hparams.width)

    def base_losses(self, prediction):
        return super().base_losses(prediction) | {"logit_size": 1e-4 * prediction.logits.square().mean()}


class LoggedReads(FolderDataModule):
    """Notes each image that is read, by whichever process."""

    def read_image(self, pair):
        with Path("reads.txt").open("a") as file:
            file.write(f"{pair.name}\n")
        return super().read_image(pair)


class Killer(Callback):
    """Signals its own process once, at a given step or while the next checkpoint is being written."""

    def __init__(self, step: int):
        self.step = step

    def on_train_batch_end(self, trainer, *args):
        name, _, moment = os.environ.get("KILL_WITH", "").partition(" ")
        if not name or trainer.global_step != self.step:
            return
        if not moment:
            os.kill(os.getpid(), getattr(signal, name))
            return

        def write_half(checkpoint, file):
            file.write(b"half a checkpoint")
            file.flush()
            os.kill(os.getpid(), getattr(signal, name))

        torch.save = write_half


class RankLog(Callback):
    """Writes what each rank saw at each step."""

    def __init__(self, folder: str):
        self.folder = folder

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        weights = [float(value) for name, value in trainer.callback_metrics.items() if name.startswith("weight/")]
        ignored = int((batch["mask"] == 255).sum())
        with Path(self.folder, f"rank{trainer.global_rank}.txt").open("a") as file:
            print(trainer.optimizers[0].param_groups[0]["lr"], sum(weights), ignored, file=file)


class IgnoreOnRankOne(Callback):
    def on_train_batch_start(self, trainer, module, batch, index):
        if trainer.global_rank == 1 and trainer.global_step in (0, 3):
            batch["mask"].fill_(255)


class Interrupts(Callback):
    """Ends the run at a given step, if the environment says so."""

    def __init__(self, step: int):
        self.step = step

    def on_train_batch_end(self, trainer, *args):
        if trainer.global_step == self.step and os.environ.get("INTERRUPT"):
            raise OrdsegError("interrupted")
