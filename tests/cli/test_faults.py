import contextlib
import errno
from pathlib import Path

import pytest
import torch

from ordseg import OrdinalSegmenter, Predictor
from ordseg.errors import OrdsegError
from tests.helpers import start

KILLABLE = ["--model=tests.user_code.SmallSegmenter", "--trainer.callbacks+=CSNP"]
EPOCHS, STEPS = ["--trainer.max_epochs=12"], ["--trainer.max_epochs=null", "--trainer.max_steps=35"]


@pytest.mark.parametrize(
    ("how", "limit"),
    [
        ("SIGTERM", EPOCHS),
        ("SIGKILL", EPOCHS),
        ("SIGKILL while writing", EPOCHS),
        ("SIGKILL", STEPS),
        ("SIGTERM", [*STEPS, "--data.num_workers=1"]),
    ],
)
def test_the_same_command_resumes_to_the_same_weights(ordseg, config, how, limit):
    command = [
        "train",
        "--config",
        config,
        *KILLABLE,
        *limit,
        "--trainer.callbacks+=tests.user_code.Killer",
        "--trainer.callbacks.step=5",
    ]
    killed = start(*command, "--out=killed", KILL_WITH=how)
    ordseg(*command, "--out=whole")
    output = killed.communicate(timeout=120)[0]
    assert killed.returncode != 0, output
    assert 0 < torch.load("killed/last.ckpt")["global_step"] < 36
    Path("killed").rename("moved")
    ordseg(*command, "--out=moved")
    for name in ("last.ckpt", "best.ckpt"):
        resumed, whole = (torch.load(f"{run}/{name}")["state_dict"] for run in ("moved", "whole"))
        torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert not list(Path("moved").glob(".*.part"))


def test_a_full_disk_leaves_the_last_good_checkpoint(ordseg, config, monkeypatch):
    real = torch.save

    def fill_up(checkpoint, file):
        if checkpoint["global_step"] > 3:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        real(checkpoint, file)

    monkeypatch.setattr(torch, "save", fill_up)
    assert "No space left" in ordseg("train", "--config", config, "--out=run", fails=True)
    assert [torch.load(f"run/{name}")["global_step"] for name in ("best.ckpt", "last.ckpt")] == [3, 3]
    assert not list(Path("run").glob(".*.part"))


def test_a_non_finite_term_is_named_and_never_saved(ordseg, config):
    explodes = [
        "--trainer.callbacks+=CSNP",
        "--trainer.callbacks+=tests.user_code.Explodes",
        "--trainer.callbacks.after=4",
    ]
    assert "term explodes is not finite" in ordseg("train", "--config", config, "--out=run", *explodes, fails=True)
    for name in ("best.ckpt", "last.ckpt"):
        assert all(value.isfinite().all() for value in torch.load(f"run/{name}")["state_dict"].values())


@pytest.mark.parametrize(
    ("plant", "refused_by"),
    [
        (lambda c: c["ordseg"].update(module="planted.Module"), ["fit", "test"]),
        (lambda c: c["hyper_parameters"].update(_instantiator="planted.run", _class_path="planted.Module"), []),
        (lambda c: c["hyper_parameters"].update(network={"class_path": "planted.Module"}), []),
        (lambda c: c["hyper_parameters"].update(arch_kwargs={"a": {"class_path": "planted.Module"}}), ["fit", "test"]),
        (lambda c: c["ordseg"]["config"].update(data={"class_path": "planted.Module"}), ["fit", "test"]),
        (lambda c: c["ordseg"]["config"].update(optimizer="planted.Module"), ["fit"]),
        (lambda c: c["ordseg"]["config"]["trainer"].update(callbacks=["planted.Module"]), ["fit"]),
        (lambda c: c["ordseg"]["config"]["trainer"].update(logger="planted.Module", profiler="planted.Module"), []),
    ],
)
def test_a_checkpoint_never_imports_what_it_names(ordseg, trained, monkeypatch, tmp_path, plant, refused_by):
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    plant(checkpoint := torch.load(trained / "last.ckpt"))
    torch.save(checkpoint, "odd.ckpt")
    for command in ("fit", "test"):
        printed = ordseg(command, "--ckpt_path=odd.ckpt", "--trainer.max_epochs=26", fails=command in refused_by)
        assert ("planted.Module" in printed) == (command in refused_by)
    for load in (OrdinalSegmenter.load_from_checkpoint, Predictor.from_checkpoint):
        with contextlib.suppress(OrdsegError):
            load("odd.ckpt")
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": Path("x")}, "not a checkpoint of plain values"),
        ({}, "not written by ordseg"),
        ({"ordseg": {"format": 99}}, "upgrade"),
    ],
)
def test_other_files_are_refused(ordseg, content, message):
    torch.save(content, "odd.ckpt")
    assert message in ordseg("test", "--ckpt_path=odd.ckpt", fails=True)
