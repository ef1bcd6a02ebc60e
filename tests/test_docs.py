"""The Python programs in the docs run as they are printed, only for fewer steps and without a download."""

import re
import shutil
from functools import partialmethod
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from lightning import Trainer
from torch.utils.data import DataLoader

from tests.helpers import GREYS, QUIET, REPOSITORY, photo, rings, save, softened, write_folder

IMAGE = photo(rings(77), 77)


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **kwargs: create(name, **kwargs | {"pretrained": False}))
    monkeypatch.setattr(Trainer, "__init__", partialmethod(Trainer.__init__, max_steps=2, accelerator="cpu", **QUIET))
    save(Path("new/a.png"), IMAGE)


def run_page(name, **names):
    """Run a page's programs one after another, given the ``names`` that it leaves to the reader."""
    for program in re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs" / name).read_text("utf-8"), re.DOTALL):
        exec(program, names)
    return names


def test_the_python_page():
    write_folder(Path("cells"))
    Path("scans").mkdir()
    for number in range(6):
        labels = rings(number, (9, 30, 40))
        np.savez(f"scans/{number}.npz", image=photo(labels, number)[..., 0], labels=labels)
        save(Path(f"stains/masks/{number}.png"), GREYS[rings(number)])
        for channel, stain in enumerate(["dapi", "actin"]):
            save(Path(f"stains/{stain}/{number}.png"), photo(rings(number), number)[..., channel])
    shutil.copy("scans/0.npz", "new.npz")
    loader = DataLoader([{"image": torch.rand(1, 40, 56), "mask": torch.from_numpy(rings())}] * 4, batch_size=2)

    names = run_page("python.md", train_loader=loader, val_loader=loader, my_3d_network=torch.nn.Conv3d(1, 3, 1))
    assert names["labels"].shape == (9, 30, 40)
    module, trainer = names["MySegmenter"](), Trainer(callbacks=[names["Entropy"]()])
    trainer.fit(module, names["Stains"]("stains"))
    assert {"train/logit_size", "train/entropy"} < set(trainer.callback_metrics)


def test_the_prediction_page(ordseg, trained):
    shutil.copytree(trained, "runs/cells")
    ordseg("export", "--ckpt_path=runs/cells/best.ckpt", "--out=cells.onnx")
    names = run_page("prediction.md", images=np.float32(IMAGE.transpose(2, 0, 1)[None]))
    assert (names["labels"] == rings(77)).mean() > 0.95


def test_the_page_on_valid_masks():
    names = run_page("rules.md", probabilities=np.exp(softened(rings(), 3, noise=3)))
    assert 0 < names["decoded"].changed_share < 0.2
