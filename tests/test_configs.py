"""Every shipped config runs through the real command line, with a tiny model."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from ordseg import Predictor
from ordseg.data import AxonDataModule
from ordseg.experiments.run import Run
from ordseg.experiments.studies.jobs import read_study
from tests.data import layouts
from tests.helpers import GREYS, REPOSITORY, photo, read_json, rings, save, write_folder

CONFIGS = REPOSITORY / "configs"
TINY = [
    *("--model.arch=paper-unet", '--model.arch_kwargs={"width": 2}', "--data.size=32"),
    *("--trainer.max_steps=2", "--trainer.enable_progress_bar=false", "--trainer.accelerator=cpu"),
]
STRATA = np.uint8([(0, 0, 0), *((20 * k, 50 + 20 * k, 255 - 10 * k) for k in range(1, 10))])


def axon(root):
    for k, line in enumerate(AxonDataModule.checksums.read_text().splitlines()):
        save(root / line.split()[0], photo(rings(k)) if line.startswith("images") else GREYS[rings(k)])


four_greys = partial(layouts.grey_bands, greys=[0, 80, 160, 240])
WRITERS = {
    "demo": lambda root: None,
    "axon": axon,
    "wbc": write_folder,
    "f3-seismic": partial(write_folder, labels=lambda k: np.indices((40, 56))[0] // 4, values=STRATA),
    "camvid": layouts.camvid,
    "breast-aesthetics": four_greys,
    "mobbio": four_greys,
    "teeth-ucv": four_greys,
    "cervix": partial(layouts.grey_bands, greys=[0, 60, 120, 180, 240]),
    "teeth-isbi": layouts.teeth_isbi,
    "bdd10k": layouts.bdd,
    "bdd-intersected-reduced": layouts.bdd,
    "bdd-intersected-noabstract": layouts.bdd,
    "cityscapes": layouts.cityscapes,
}
TRAINING = sorted({*CONFIGS.glob("*.yaml"), *CONFIGS.glob("paper/*.yaml")} - {CONFIGS / "gpu.yaml"})


@pytest.mark.parametrize("path", TRAINING, ids=lambda path: path.stem)
def test_a_config_trains(ordseg, path, monkeypatch):
    monkeypatch.setattr(AxonDataModule, "prepare_data", lambda self: None)
    WRITERS[path.stem](Path("files"))
    ordseg("train", "--config", path, "--data.root=files", "--out=run", *TINY)
    # The checkpoint alone must give the very masks that were scored, and every test image one.
    run = Run("test", ["--ckpt_path=run/best.ckpt"])
    run.datamodule.setup("test")
    predictor, records = Predictor.from_checkpoint("run/best.ckpt"), run.datamodule.splits.records["test"]
    truth = np.concatenate([run.datamodule.read_labels(record.pair).labels.ravel() for record in records])
    masks = np.concatenate([predictor(record.pair.image).ravel() for record in records])
    expected = f1_score(truth[truth != 255], masks[truth != 255], average="macro")
    assert read_json("run/metrics.json")["dice"] == pytest.approx(expected, abs=1e-3)
    assert torch.load("run/best.ckpt")["global_step"] > 0


def test_the_gpu_overlay_keeps_the_regularizers():
    on_cpu = ["--trainer.accelerator=cpu", "--trainer.devices=1", "--trainer.strategy=auto"]
    run = Run("fit", [f"--config={CONFIGS / 'demo.yaml'}", f"--config={CONFIGS / 'gpu.yaml'}", *on_cpu])
    assert {"CSNP", "LearningRateMonitor"} < {type(callback).__name__ for callback in run.trainer.callbacks}
    assert run.trainer.precision == "bf16-mixed"


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("studies/*.yaml")), ids=lambda path: path.stem)
def test_a_studys_runs_parse(path):
    for job in {job.method: job for job in read_study(path)}.values():
        command, *args = job.commands(Path("out"))[0]
        weights = [each.weight for each in Run(command, args).trainer.callbacks if hasattr(each, "weight")]
        assert set(weights) == {job.weight} - {None}


def test_a_bdd_model_is_tested_on_cityscapes(ordseg):
    layouts.bdd(Path("data/bdd100k"))
    layouts.cityscapes(Path("data/cityscapes"))
    for command in read_study(CONFIGS / "studies/paper-scale.yaml")[0].commands(Path("out")):
        ordseg(*command, *TINY)
    (table,) = Path("out").glob("runs/*/Cityscapes*/per_image.csv")
    assert len(table.read_text().splitlines()) == 1 + 2
