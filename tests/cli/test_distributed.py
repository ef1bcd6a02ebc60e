import socket
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.helpers import finish, read_json, rings, start, tiny_config, write_folder

TWO = ["--trainer.devices=2", "--trainer.strategy=ddp"]


@pytest.fixture
def uneven(tmp_path):
    """Three test images of two sizes, and a single validation image."""
    write_folder(tmp_path, 12, lambda k: rings(k, (40, 56 + (k == 11))))
    splits = ["train"] * 8 + ["val"] + ["test"] * 3
    (tmp_path / "index.csv").write_text(
        "stem,split\n" + "".join(f"{k:03d},{split}\n" for k, split in enumerate(splits))
    )
    return tiny_config(tmp_path, batch_size=2)


def assert_scores_as_on_one_process(ordseg):
    ordseg("test", "--ckpt_path=run/best.ckpt", "--out=alone")
    assert read_json("run/metrics.json") == pytest.approx(read_json("alone/metrics.json"), abs=1e-6)
    assert Path("run/per_image.csv").read_text() == Path("alone/per_image.csv").read_text()
    *_, (_, with_it, without, kept) = torch.load("run/best.ckpt")["ordseg"]["verdicts"]
    assert f"{100 * (with_it if kept else without):.2f} %" in ordseg("validate", "--ckpt_path=run/best.ckpt")
    printed = ordseg("validate", "--ckpt_path=run/best.ckpt", "--model.decode=argmax")
    assert f"{100 * read_json('run/validation.json')['dice']:.2f} %" in printed.partition("Dice")[2].partition("(")[0]


def test_train_on_two_processes(ordseg, uneven):
    unused = ["--model.arch=unet", "--model.encoder_name=resnet18", "--model.encoder_weights=null"]
    unused += ['--model.arch_kwargs={"encoder_depth": 3, "decoder_channels": [4, 4, 4]}']
    callbacks = [f"--trainer.callbacks+={name}" for name in ("CSNP", "CSDT", "tests.user_code.IgnoreOnRankOne")]
    callbacks += ["--trainer.callbacks+=tests.user_code.RankLog", "--trainer.callbacks.folder=."]
    limits = ["--trainer.max_epochs=6", "--trainer.max_time=00:00:00:20"]
    output = finish(start("train", "--config", uneven, "--out=run", *TWO, *unused, *callbacks, *limits))
    assert output.count("Files in run") == 1
    zero, one = (np.loadtxt(f"rank{rank}.txt") for rank in (0, 1))
    np.testing.assert_array_equal(zero[:, :2], one[:, :2])  # learning rate and automatic weights
    assert (zero[:, 2] != one[:, 2]).sum() > 3  # augmentation
    assert_scores_as_on_one_process(ordseg)


def test_train_on_two_nodes(ordseg, uneven):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    command = [
        "train",
        "--config",
        uneven,
        "--out=run",
        "--trainer.num_nodes=2",
        "--trainer.devices=1",
        "--trainer.strategy=ddp",
    ]
    nodes = [start(*command, NODE_RANK=str(rank), **address) for rank in (0, 1)]
    assert ["Files in run" in finish(node) for node in nodes] == [True, False]
    assert_scores_as_on_one_process(ordseg)


def test_test_and_validate_on_two_processes(ordseg, trained):
    checkpoint = ["--ckpt_path", trained / "best.ckpt"]
    finish(start("test", *checkpoint, *TWO, "--out=two"))
    assert read_json("two/metrics.json") == pytest.approx(read_json(trained / "metrics.json"), abs=1e-6)
    alone = ordseg("validate", *checkpoint)
    assert alone[alone.index("\nDice") :] in finish(start("validate", *checkpoint, *TWO))


def test_the_gaussian_classifier_fits_without_an_optimizer_on_two_processes(ordseg, uneven):
    uneven.write_text(uneven.read_text().partition("model:")[0])
    command = ["train", "--config", uneven, "--model=GaussianSegmenter", "--trainer.accelerator=cpu"]
    finish(start(*command, "--out=two", *TWO))
    ordseg(*command, "--out=one", "--trainer.accumulate_grad_batches=2")
    assert read_json("two/metrics.json") == pytest.approx(read_json("one/metrics.json"), abs=1e-6)
    assert not any(state for state in torch.load("one/best.ckpt")["optimizer_states"])
