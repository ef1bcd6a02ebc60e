"""The training scripts to beat. They share ordseg's data and scoring, and none of its training recipe."""

import json
from datetime import timedelta
from pathlib import Path

import segmentation_models_pytorch as smp
import torch
import yaml
from lightning import LightningModule, Trainer, seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.nn import functional

from ordseg.callbacks.history import History
from ordseg.data import Augmentation, FolderDataModule
from ordseg.metrics import SegmentationScores
from ordseg.models.padding import run_padded
from ordseg.models.paper_unet import PaperUNet
from ordseg.transforms import resize


class Script(LightningModule):
    def __init__(self, spec, paper):
        super().__init__()
        shape = {"in_channels": len(spec.mean), "classes": len(spec.order)}
        self.network = PaperUNet(**shape) if paper else smp.Unet("tu-resnet18", encoder_weights=True, **shape)
        self.rate, self.size, self.scores = 1e-4 if paper else 2e-4, spec.size, SegmentationScores(spec.order)
        self.register_buffer("mean", torch.tensor(spec.mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(spec.std).view(-1, 1, 1))

    def forward(self, images):
        logits = run_padded(self.network, (resize(images, self.size).float() - self.mean) / self.std)
        return resize(logits, images.shape[-2:])

    def training_step(self, batch, batch_idx):
        return functional.cross_entropy(self(batch["image"]), batch["mask"], ignore_index=255)

    def validation_step(self, batch, batch_idx):
        self.scores.update(self(batch["image"]), batch["mask"])

    def on_validation_epoch_end(self):
        self.log("val/dice", self.scores.compute()["dice"])
        self.scores.reset()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.rate)


def main(command, recipe, config, out, device, seconds):
    """``fit`` writes ``history.json`` and ``test`` writes ``metrics.json``, as ordseg's commands do."""
    seed_everything(0)
    paper, out = recipe == "paper", Path(out)
    options = yaml.safe_load(Path(config).read_text())["data"]
    options["augment"] = Augmentation(**options.get("augment", {}))
    data = FolderDataModule(**options, batch_size=16 if paper else None)
    data.setup()
    history, best = History(), ModelCheckpoint(out, "best", "val/dice", mode="max", save_weights_only=True)
    trainer = Trainer(
        accelerator=device,
        devices=1,
        precision="bf16-mixed" if device == "cuda" else "32",
        max_time=timedelta(seconds=int(seconds)),
        val_check_interval=timedelta(seconds=int(seconds) // (10 if paper else 30)),
        check_val_every_n_epoch=None,
        num_sanity_val_steps=0,
        callbacks=[history, best],
        logger=False,
        enable_progress_bar=False,
    )
    script = Script(data.spec, paper)
    if command == "fit":
        trainer.fit(script, data)
        (out / "history.json").write_text(json.dumps(history.rows))
    else:
        (logged,) = trainer.validate(script, data.test_dataloader(), out / "best.ckpt", verbose=False)
        (out / "metrics.json").write_text(json.dumps({"dice": logged["val/dice"]}))
