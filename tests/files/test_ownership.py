"""No command replaces a file that ordseg did not write, and none leaves scratch files for good."""

import ast
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from ordseg.files.atomic import atomic
from tests.helpers import GREYS, REPOSITORY, finish, rings, save, start, write_yaml


@pytest.fixture
def commands(trained, config, folder):
    """Each command, writing into ``out``."""
    best = f"--ckpt_path={trained}/best.ckpt"
    Path("scores").mkdir()
    np.save("scores/a.npy", np.eye(3)[rings()].transpose(2, 0, 1))
    write_yaml(Path("s.yaml"), {"data_sets": {"a": {"config": str(config)}}, "methods": {"CE": {}}, "seeds": [0]})
    return {
        "inspect": ["inspect", folder, "--write-config=out/c.yaml"],
        "train": ["train", "--config", config, "--out=out"],
        "test": ["test", best, "--out=out"],
        "predict": [
            "predict",
            best,
            f"--images={folder}/images/000.png",
            "--out=out",
            "--probabilities=out",
            "--overlays=out/tinted",
        ],
        "decode": ["decode", "scores", "--config", config, "--out=out"],
        "evaluate": ["evaluate", folder / "masks", folder / "masks", "--config", config, "--out=out"],
        "export": ["export", best, "--out=out/model.onnx"],
        "study": ["study", "--config=s.yaml", "--out=out"],
    }


@pytest.mark.parametrize("name", ["inspect", "train", "test", "predict", "decode", "evaluate", "export", "study"])
def test_every_file_that_a_command_writes_is_spared_if_it_is_the_users(ordseg, commands, name):
    ordseg(*commands[name])
    Path("out").rename("first")
    written = [path.relative_to("first") for path in Path("first").rglob("[!.]*") if path.is_file()]
    written = [path for path in written if not {"tensorboard", "runs"} & set(path.parts)]
    assert written
    for number, path in enumerate(written):
        mine = Path("out", path)
        mine.parent.mkdir(parents=True)
        if name == "study":
            shutil.copytree("first/runs", "out/runs")
        mine.write_text("mine")
        ordseg(*commands[name], fails=True)
        assert mine.read_text() == "mine"
        Path("out").rename(f"tried{number}")


@pytest.mark.parametrize("name", ["inspect", "predict", "decode", "study"])
def test_its_own_files_are_replaced(ordseg, commands, name):
    ordseg(*commands[name])
    before = sorted(Path("out").rglob("*"))
    ordseg(*commands[name])
    assert sorted(Path("out").rglob("*")) == before


def test_a_prediction_that_was_corrected_by_hand_is_the_users(ordseg, commands):
    ordseg(*commands["predict"])
    kept_text = PngImagePlugin.PngInfo()
    for key, value in Image.open("out/000.png").text.items():
        kept_text.add_text(key, value)
    save(Path("out/000.png"), GREYS[rings(5)], pnginfo=kept_text)
    assert "000.png is from elsewhere or has been changed" in ordseg(*commands["predict"], fails=True)


def test_the_next_write_clears_away_what_a_killed_process_left_but_not_a_living_ones(commands):
    Path("out").mkdir()
    with atomic(Path("out/living")):
        for name in (".best.ckpt.4242.ordseg.part", ".mine.2024.part"):
            Path("out", name).write_text("half")
        finish(start(*commands["decode"]))
        assert {path.name for path in Path("out").glob(".*.part")} == {
            f".living.{os.getpid()}.ordseg.part",
            ".mine.2024.part",
        }


def test_no_file_is_written_by_any_other_way():
    opens_to_write = {"write_bytes", "write_text", "savefig", "imwrite", "save", "savez", "savez_compressed", "tofile"}
    others = [
        f"{path.name}: {ast.unparse(call)}"
        for path in REPOSITORY.glob("ordseg/**/*.py")
        for call in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(call, ast.Call) and getattr(call.func, "attr", None) in opens_to_write
        if not {"file", "buffer", "drawn"} & set(map(ast.unparse, call.args))
    ]
    assert others == []
