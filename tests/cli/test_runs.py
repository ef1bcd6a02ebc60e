"""A run is what it says: its folder knows its state and its data, and whatever is typed wins or is refused."""

import json
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from lightning import Trainer
from PIL import Image

from ordseg import OrdinalSegmenter
from ordseg.data import FolderDataModule
from ordseg.errors import OrdsegError
from ordseg.experiments.run import Run
from ordseg.experiments.studies.jobs import read_study
from tests.helpers import (
    CLASSES,
    GREYS,
    QUIET,
    TINY_MODEL,
    read_json,
    rings,
    save,
    start,
    tiny_config,
    write_folder,
    write_yaml,
)

STOPS = ["--trainer.callbacks+=tests.user_code.Interrupts", "--trainer.callbacks.step=7"]


def steps(path):
    return torch.load(path)["global_step"]


@pytest.fixture
def interrupted(ordseg, monkeypatch):
    """The command of a run of 75 steps that has stopped after a few."""
    command = [
        "train",
        "--config",
        tiny_config(write_folder(Path("data"))),
        "--out=run",
        "--trainer.max_epochs=25",
        *STOPS,
    ]
    with monkeypatch.context() as patch:
        patch.setenv("INTERRUPT", "1")
        ordseg(*command, fails=True)
    return command


def test_a_run_that_has_lost_its_weights_is_trained_again(ordseg, trained):
    shutil.copytree(trained, "run")
    for name in ("best.ckpt", "last.ckpt", "metrics.json"):
        Path("run", name).unlink()
    ordseg("train", "--config=run/config.yaml", "--out=run")
    assert read_json("run/metrics.json") == read_json(trained / "metrics.json")


def test_no_other_file_in_a_folder_makes_a_run_count_as_trained(ordseg, config):
    Path("run").mkdir()
    Path("run/history.json").write_text("[]")
    assert "history.json is from elsewhere" in ordseg("train", "--config", config, "--out=run", fails=True)
    assert not Path("run/metrics.json").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(Path.unlink, "has lost its best.ckpt"), (lambda path: path.write_bytes(path.read_bytes()[:999]), "damaged")],
)
def test_a_lost_or_truncated_best_checkpoint_gets_a_message(ordseg, trained, spoil, message):
    shutil.copytree(trained, "run")
    Path("run/metrics.json").unlink()
    spoil(Path("run/best.ckpt"))
    assert message in ordseg("train", "--config=run/config.yaml", "--out=run", fails=True)


def test_random_weights_are_never_scored(ordseg, config, folder):
    assert "no step was left" in ordseg("train", "--config", config, "--trainer.max_epochs=0", fails=True)
    with pytest.raises(OrdsegError, match="random weights"):
        Trainer(accelerator="cpu", **QUIET).test(OrdinalSegmenter(**TINY_MODEL), FolderDataModule(folder, CLASSES))


EARLY = ["--trainer.max_epochs=200", "--model.lr=0", "--model.start_scale=1", "--trainer.callbacks.patience=1"]


@pytest.mark.parametrize(
    "first",
    [
        ["--trainer.max_epochs=2"],
        ["--trainer.max_epochs=null", "--trainer.max_steps=5"],
        ["--trainer.max_epochs=null", "--trainer.max_time=00:00:00:01"],
        ["--trainer.callbacks+=AnnealThenStop", "--trainer.check_val_every_n_epoch=1", *EARLY],
    ],
    ids=["epochs", "steps", "time", "early stop"],
)
def test_training_for_longer_goes_on_to_the_new_limit(ordseg, config, first):
    ordseg("fit", "--config", config, "--out=run", *first)
    limit = steps("run/last.ckpt") + 12
    callbacks = ["--trainer.callbacks=[]"]  # With that patience it would stop early again.
    ordseg("train", "--ckpt_path=run/last.ckpt", f"--trainer.max_steps={limit}", "--out=longer", *callbacks)
    assert steps("longer/last.ckpt") == limit


def test_a_limit_that_has_been_reached_is_an_error(ordseg, trained):
    assert "max_epochs=25" in ordseg("train", f"--ckpt_path={trained}/last.ckpt", "--out=longer", fails=True)


def test_a_test_of_an_interrupted_run_does_not_finish_it(ordseg, interrupted):
    ordseg("test", "--ckpt_path=run/best.ckpt", "--out=run")
    early = read_json("run/metrics.json")["dice"]
    ordseg(*interrupted)
    assert steps("run/last.ckpt") == 75
    assert read_json("run/metrics.json")["dice"] > max(0.9, early)


CHANGES = {
    "1 new (new)": lambda: [
        shutil.copy(f"data/{kind}/000.png", f"data/{kind}/new.png") for kind in ("images", "masks")
    ],
    "1 gone (003)": lambda: [Path(f"data/{kind}/003.png").unlink() for kind in ("images", "masks")],
    "mask, split or group (004)": lambda: save(Path("data/masks/004.png"), np.roll(GREYS[rings(4)], 1, axis=1)),
    "mask, split or group (005)": lambda: save(
        Path("data/images/005.png"), Image.open("data/images/005.png").rotate(9)
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("finished", [False, True])
def test_changed_data_is_an_error_that_says_what_changed(ordseg, interrupted, change, finished):
    if finished:
        ordseg(*interrupted)
    CHANGES[change]()
    assert change in ordseg(*interrupted, fails=True)


def test_a_file_that_is_only_saved_again_is_no_change(ordseg, interrupted):
    save(Path("data/images/005.png"), Image.open("data/images/005.png").copy(), compress_level=0)
    assert "Dice" in ordseg(*interrupted)


def write_study(methods, **config):
    data_sets = {"rings": {"config": str(tiny_config(write_folder(Path("data").absolute())))}}
    return write_yaml(Path("study.yaml"), {"data_sets": data_sets, "methods": methods, "seeds": [0], "config": config})


def test_a_study_notices_changed_data(ordseg):
    write_study({"one": {}, "two": {"config": {"model": {"lr": 0.1}}}})
    ordseg("study", "--config=study.yaml", "--out=out", "--index=0")
    CHANGES["1 gone (003)"]()
    assert "1 gone (003)" in ordseg("study", "--config=study.yaml", "--out=out", "--index=1", fails=True)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_study_takes_its_run_with_it(how):
    endless = {"max_epochs": 10**6, "callbacks": [{"class_path": "AnnealThenStop", "init_args": {"patience": 10**6}}]}
    folder = read_study(write_study({"endless": {}}, trainer=endless))[0].folder(Path("out"))
    study, deadline = start("study", "--config=study.yaml", "--out=out"), time.monotonic() + 200
    while not (folder / "last.ckpt").exists() and study.poll() is None and time.monotonic() < deadline:
        time.sleep(0.1)
    study.send_signal(how)
    assert study.wait(60) in (128 + how, -how)
    with FileLock(folder / ".lock", timeout=60):  # A run holds this for as long as it lives.
        assert read_json(folder / "run.json")["state"] == "training"


def test_a_checkpoint_that_slurm_has_left_is_not_resumed_by_another_run(ordseg, config, trained, monkeypatch):
    shutil.copy(trained / "last.ckpt", "hpc_ckpt_1.ckpt")
    for name, value in {"NTASKS": 1, "JOB_NAME": "job", "PROCID": 0, "LOCALID": 0, "NODEID": 0, "JOB_ID": 7}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    ordseg("train", "--config", config, "--out=run")
    assert steps("run/last.ckpt") == 6
    assert "may be another run's" in ordseg("fit", "--config", config, fails=True)


def test_a_training_loss_is_monitored_for_its_lowest(ordseg, config):
    ordseg("fit", "--config", config, "--out=run", "--monitor=train/cross_entropy", "--trainer.max_epochs=10")
    best = min(read_json("run/history.json"), key=lambda row: row["train/cross_entropy"])
    assert steps("run/best.ckpt") == best["step"]


NAMES = ["1e3", "no", "010", "null", "1:30", ">5 mm", "a, b"]


@pytest.mark.parametrize("name", NAMES)
def test_a_classs_name_stays_text(ordseg, folder, name):
    ordseg("inspect", folder, "--order", "outside=0", f"{name}=128", "core=255", "--write-config=c.yaml")
    ordseg(
        "fit",
        "--config=c.yaml",
        "--out=run",
        "--model.arch=paper-unet",
        "--model.arch_kwargs={width: 2}",
        "--trainer.max_steps=1",
    )
    for source in ("--config=run/config.yaml", "--ckpt_path=run/best.ckpt"):
        assert Run("fit", [source]).datamodule.order.names == ("outside", name, "core")


def test_a_method_whose_name_begins_with_an_underscore_is_in_the_legend(ordseg, monkeypatch):
    from matplotlib.figure import Figure

    path = write_study({"CE": {}, "_v2": {"regularizers": ["O2"], "weights": [1]}})
    for job in read_study(path):
        (folder := job.folder(Path("out"))).mkdir(parents=True)
        for name in ("metrics.json", "validation.json"):
            (folder / name).write_text(json.dumps(dict.fromkeys(["dice", "dice_argmax", "cs", "cs_argmax", "up"], 0.5)))
        np.savez(folder / "examples.npz")
    entries, save_figure = [], Figure.savefig

    def reading_the_legend(figure, *args, **kwargs):
        entries.extend(text.get_text().strip() for text in figure.axes[0].get_legend().get_texts())
        save_figure(figure, *args, **kwargs)

    monkeypatch.setattr(Figure, "savefig", reading_the_legend)
    ordseg("study", "--config=study.yaml", "--out=out", "--tables")
    assert sorted(entries) == ["CE", "_v2"]


def test_a_study_says_when_its_methods_were_tested_on_different_images(ordseg):
    write_study({"one": {}, "two": {"config": {"data": {"split": {"seed": 1}}}}})
    assert "rings: the methods were tested on different images" in ordseg("study", "--config=study.yaml", "--out=out")
