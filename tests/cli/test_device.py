"""The whole path on a device that is not the CPU. tests/pretend_device.py says what that can and cannot show."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import REPOSITORY, read_json

TERMS = ("O2", "CSNP", "CSDT", "CriticalPixels")


def on_device(*args):
    """Run a command there, and return the lines of ordseg that waited, by batch."""
    command = [sys.executable, "-m", "tests.pretend_device", Path("waits.json").absolute(), *map(str, args)]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    return read_json("waits.json")


def assert_batches_do_not_wait(waits):
    assert waits[""], "saving a checkpoint waits, so nothing is being counted"
    assert {batch: lines for batch, lines in waits.items() if batch.startswith("train")} == {}
    assert {batch: lines for batch, lines in waits.items() if batch.startswith("validate") and len(lines) > 1} == {}


def test_train_resume_test_and_predict(ordseg, config, folder, tmp_path):
    automatic = [f"--trainer.callbacks+={term}" for term in TERMS]
    run, more = tmp_path / "run", tmp_path / "more"
    assert_batches_do_not_wait(
        on_device("train", "--config", config, f"--out={run}", "--trainer.max_epochs=4", *automatic)
    )
    on_cpu = ["--trainer.accelerator=cpu", "--trainer.enable_progress_bar=false"]
    assert_batches_do_not_wait(
        on_device("fit", f"--ckpt_path={run}/last.ckpt", f"--out={more}", "--trainer.max_epochs=6", *on_cpu)
    )

    checkpoint = f"--ckpt_path={more}/best.ckpt"
    on_device("test", checkpoint, f"--out={tmp_path}/device", *on_cpu)
    ordseg("test", checkpoint, "--out=host", *on_cpu)
    assert read_json("device/metrics.json") == pytest.approx(read_json("host/metrics.json"), rel=0.02, abs=2e-3)

    predict = ["predict", checkpoint, f"--images={folder}/images/000.png", "--flips"]
    on_device(*predict, f"--out={tmp_path}/device", "--device=pretend", f"--probabilities={tmp_path}/device")
    ordseg(*predict, "--out=host", "--device=cpu", "--probabilities=host")
    np.testing.assert_allclose(np.load("device/000.npy"), np.load("host/000.npy"), atol=0.02)
    assert np.mean(np.asarray(Image.open("device/000.png")) != Image.open("host/000.png")) < 0.01


@pytest.mark.parametrize(
    "model",
    [["--model.head=cumulative", "--model.class_weights=balanced"], ["--model.head=unimodal", "--data.crop=24"]],
)
def test_fixed_weights_never_wait(config, tmp_path, model):
    fixed = [option for term in TERMS for option in (f"--trainer.callbacks+={term}", "--trainer.callbacks.weight=0.1")]
    assert_batches_do_not_wait(on_device("fit", "--config", config, f"--out={tmp_path}/run", *fixed, *model))


def test_the_gaussian_classifier(ordseg, config, tmp_path):
    command = ["train", "--config", config, "--model=GaussianSegmenter"]
    on_device(*command, f"--out={tmp_path}/device")
    ordseg(*command, "--out=host")
    assert read_json("device/metrics.json") == pytest.approx(read_json("host/metrics.json"), abs=1e-4)
