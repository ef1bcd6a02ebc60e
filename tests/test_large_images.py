"""Large images are worked on in bands, within the memory that docs/data.md states."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ordseg import Predictor, scratch
from ordseg.files import parallel
from ordseg.files.images import read_sample
from ordseg.transforms import large_scores
from tests.helpers import REPOSITORY, photo, read_json, rings, save, tiny_config


@pytest.fixture
def in_bands(monkeypatch):
    """Has even the tests' small images count as large, and their scores go to a file."""

    def switch_on():
        for name, values in {"MOST_VALUES_AT_ONCE": 2000, "_BAND_VALUES": 1500}.items():
            monkeypatch.setattr(large_scores, name, values)
        monkeypatch.setattr(scratch, "MOST_BYTES_IN_MEMORY", 3000)

    return switch_on


@pytest.mark.parametrize(
    "options",
    [[], ["--data.size=null", "--data.crop=24"], ["--data.size=[64, 48]", "--data.crop=32", "--model.head=ordinal"]],
)
def test_bands_give_the_scores_and_the_probabilities_of_the_whole(ordseg, config, in_bands, options):
    ordseg("train", "--config", config, "--out=run", "--trainer.max_epochs=6", *options)
    predictor, image = (
        Predictor.from_checkpoint(["run/best.ckpt", "run/last.ckpt"], flips=True),
        photo(rings(3, (47, 61))),
    )
    whole = predictor.probabilities(image)
    in_bands()
    np.testing.assert_allclose(predictor.probabilities(image), whole, atol=1e-5)
    np.testing.assert_allclose(predictor.probabilities(image.astype(np.uint16) * 257), whole, atol=1e-5)
    ordseg("test", "--ckpt_path=run/best.ckpt", "--out=banded")
    assert read_json("banded/metrics.json") == pytest.approx(read_json("run/metrics.json"), rel=0.01, abs=1e-3)


def test_images_too_large_for_every_thread_to_hold_one_are_read_in_turn(monkeypatch):
    monkeypatch.setattr(parallel, "_PIXELS_OF_ALL_WORKERS", 8 * 3000)
    paths = [save(Path(f"{side}.png"), np.zeros((side, 50), np.uint8)) for side in (40, 900, 50)]

    def read(path):
        return read_sample([path]).grid.shape[0], threading.current_thread() is threading.main_thread()

    assert list(parallel.map_in_threads(read, paths, [])) == [(40, False), (900, True), (50, False)]


def capped(gigabytes, *args):
    """The real command, with a cap on the memory that no file backs."""
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9),) * 2)

    command, env = [sys.executable, "-m", "ordseg", *map(str, args)], os.environ | {"PYTHONPATH": str(REPOSITORY)}
    return subprocess.run(command, env=env, preexec_fn=cap, capture_output=True, text=True, timeout=3000)


def write_stripes(root, side, classes):
    """One image of ``side`` to validate on, and small ones to train on."""
    for name, length in {"val/a": side, "train/a": 150, "train/b": 170, "train/c": 190}.items():
        stripes = np.abs(np.arange(length) // 4 % (2 * classes - 2) - classes + 1).astype(np.uint8)
        labels = np.ascontiguousarray(np.broadcast_to(stripes, (length - 10, length)))
        save(root / f"masks/{name}.png", labels, compress_level=1)
        save(
            root / f"images/{name}.png",
            Image.fromarray(labels * np.uint8(255 // classes)).convert("RGB"),
            compress_level=1,
        )
    return tiny_config(root, classes=[f"c{k}" for k in range(classes)], split={"test": 0}, size=64)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts all anonymous memory towards the cap")
def test_a_large_validation_image_with_many_classes_fits_in_a_fraction_of_its_scores(tmp_path):
    config = write_stripes(tmp_path, 5000, 19)  # Its scores alone are 1.9 GB, and the imports take 1.1.
    done = capped(2.5, "fit", "--config", config, "--out=run", "--trainer.max_epochs=1", "--model.decode=argmax")
    assert done.returncode == 0, done.stderr
    assert read_json("run/validation.json")["step"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts all anonymous memory towards the cap")
def test_too_little_memory_gets_a_message(config):
    done = capped(2.5, "fit", "--config", config, "--data.size=12000", "--data.cache_gb=0", "--data.num_workers=0")
    assert "error: out of memory" in done.stderr
    assert "Traceback" not in done.stderr
