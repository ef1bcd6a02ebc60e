import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import REPOSITORY, TINY_MODEL, photo, read_json, rings, save, write_folder, write_yaml

TINY = ["--trainer.max_steps=2", "--trainer.enable_progress_bar=false", "--trainer.limit_test_batches=1"]


@pytest.fixture
def inspect(ordseg):
    return lambda root, *args: json.loads(ordseg("inspect", root, "--json", *args))


def values_of(found):
    return [each["values"][0] for each in found["classes"]]


def trains_unedited(ordseg, root, *options):
    ordseg("inspect", root, "--write-config=found.yaml", *options)
    small = write_yaml(Path("small.yaml"), {"model": TINY_MODEL | {"decode": "argmax"}})
    ordseg("train", "--config=found.yaml", "--config", small, "--out=run", *TINY)
    return "dice" in read_json("run/metrics.json")


def test_counts_are_exact_and_the_config_trains(ordseg, inspect, folder):
    found = inspect(folder)
    assert (found["images"], found["cs_truth"], found["order_is_sure"], found["augment"]) == (15, 0, True, {})
    assert [each["pixels"] for each in found["classes"]] == np.bincount(
        np.ravel([rings(k) for k in range(15)])
    ).tolist()
    assert trains_unedited(ordseg, folder)
    Path("found.yaml").write_text("# my edits")
    assert "would be overwritten" in ordseg("inspect", folder, "--write-config=found.yaml", fails=True)


@pytest.mark.parametrize(
    ("stored", "classes", "ignore"),
    [
        (np.uint8([0, 255, 128]), [0, 255, 128], []),
        (np.uint8([255, 128, 0]), [255, 128, 0], []),
        (np.uint8([0, 255, 255]), [0, 255], []),
        (np.uint8([0, 1, 255]), [0, 1], [255]),
        (np.uint8([0, 1, 128]), [0, 1, 128], []),
        (np.uint8([0, 200, 205]), [0, 200, 205], []),
        (np.uint8([255, 1, 2]), [255, 1, 2], []),
        (np.uint8([100, 101, 102]), [100, 101, 102], []),
        (np.uint16([0, 900, 40000]), [0, 900, 40000], []),
        (np.uint8([[255, 255, 255], [200, 0, 0], [0, 0, 200]]), [255, "#c80000", "#0000c8"], []),
    ],
)
def test_classes_come_outermost_first(inspect, tmp_path, stored, classes, ignore):
    found = inspect(write_folder(tmp_path, 5, values=stored))
    assert (values_of(found), found["ignore"]) == (classes, ignore)


def test_the_user_overrules_order_and_ignore(inspect, tmp_path):
    write_folder(tmp_path, 5, values=np.uint8([0, 1, 255]))
    assert values_of(inspect(tmp_path, "--ignore", "none")) == [0, 1, 255]
    found = inspect(tmp_path, "--order", "core=255,ring=1", "--ignore", "0")
    assert (found["edges"], found["ignore"]) == ([["core", "ring"]], [0])


@pytest.mark.parametrize("how", ["box", "lanczos", "jpeg"])
def test_a_blend_is_no_class(inspect, tmp_path, how):
    for k in range(5):
        sharp = Image.fromarray(np.uint8([0, 255, 255])[rings(k, (160, 224))])
        resample = {"box": Image.Resampling.BOX, "lanczos": Image.Resampling.LANCZOS}.get(how, Image.Resampling.NEAREST)
        save(tmp_path / f"masks/{k}.{'jpg' if how == 'jpeg' else 'png'}", sharp.resize((112, 80), resample))
        save(tmp_path / f"images/{k}.png", photo(rings(k, (80, 112))))
    assert values_of(inspect(tmp_path)) == [0, 255]


def test_a_thin_layer_is_a_class_and_strata_stay_upright(inspect, tmp_path):
    write_folder(tmp_path, 5, lambda k: np.digitize(np.indices((40, 56))[0], [15 + k, 17 + k]).astype(np.uint8))
    found = inspect(tmp_path)
    assert values_of(found) == [0, 128, 255]
    assert found["augment"]["vertical_flip"] is False


def test_a_tree_with_a_real_forbidden_contact(ordseg, inspect, tmp_path):
    def two_cells(k):
        left = rings(k)
        left[:17] = 0
        return np.hstack([left, 3 * (rings(k + 9) > 0)]).astype(np.uint8)

    found = inspect(write_folder(tmp_path, 6, two_cells, np.arange(4, dtype=np.uint8)))
    assert sorted(found["edges"]) == [["class_0", "class_1"], ["class_0", "class_3"], ["class_1", "class_2"]]
    assert found["allow"] == [["class_0", "class_2"]]
    assert trains_unedited(ordseg, tmp_path)


def test_no_order_means_no_regularizer(ordseg, tmp_path):
    def patches(k):
        return np.random.default_rng(k).integers(0, 6, (8, 11)).repeat(5, 0).repeat(5, 1)

    assert trains_unedited(ordseg, write_folder(tmp_path, 6, patches, np.arange(6, dtype=np.uint8)))
    assert "edges: []" in Path("found.yaml").read_text()
    assert "callbacks" not in Path("found.yaml").read_text()


def test_one_file_per_class(ordseg, inspect, tmp_path):
    for k in range(5):
        save(tmp_path / f"images/{k}.png", photo(rings(k)))
        save(tmp_path / f"masks/cell/{k}.png", rings(k) > 0)
        save(tmp_path / f"masks/core/{k}.png", rings(k) > 1)
    assert inspect(tmp_path)["edges"] == [["background", "cell"], ["cell", "core"]]
    assert trains_unedited(ordseg, tmp_path)


def test_identical_images_across_splits_are_not_trained_on(inspect, tmp_path):
    write_folder(tmp_path / "train", 4)
    write_folder(tmp_path / "test", 1)
    found = inspect(tmp_path)
    assert found["identical_images"] == [["test/000", "train/000"]]
    assert "1 images are not trained on, since they are copies" in found["notes"][0]
    assert found["splits"] == {"train": 2, "val": 1, "test": 1}


def test_help_inspect_and_evaluate_never_import_torch(folder, config):
    commands = [["inspect", str(folder)], ["evaluate", *[str(folder / "masks")] * 2, f"--config={config}", "--out=o"]]
    code = "import sys; from ordseg.cli import main; "
    code += f"print([main(c) for c in {commands}], main([]), 'torch' in sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env={"PYTHONPATH": REPOSITORY}
    )
    assert result.stdout.splitlines()[-1] == "[0, 0] 2 False"


@pytest.mark.parametrize(
    ("name", "classes", "words"),
    [
        ("wbc", 3, "d1_112 = d1_139"),
        ("axon-sem", 3, "crops"),
        ("f3-seismic", 10, "first column of 17 masks"),
        ("camvid", 12, "No credible order"),
    ],
)
def test_real_data(ordseg, inspect, real_data, name, classes, words):
    assert words in ordseg("inspect", real_data(name))
    assert len(inspect(real_data(name))["classes"]) == classes
    assert trains_unedited(ordseg, real_data(name))


def test_an_odd_file_never_turns_the_foreground_into_the_ignore_value(ordseg, inspect, tmp_path):
    write_folder(tmp_path, 6, values=np.uint8([0, 255, 255]))
    save(tmp_path / "masks/000.png", np.uint8(rings(0) > 0))
    assert "two kinds" in ordseg("inspect", tmp_path, fails=True)
    merged = inspect(tmp_path, "--order", "0", "1+255")
    assert merged["classes"][1]["pixels"] == sum((rings(k) > 0).sum() for k in range(6))


def test_bit_depths_and_palettes_may_differ_between_files(inspect, tmp_path):
    clean = inspect(write_folder(tmp_path, 6))["classes"]
    save(tmp_path / "masks/000.png", np.uint16([0, 128 * 257, 65535])[rings(0)])
    shuffled = Image.fromarray(2 - rings(1))
    shuffled.putpalette([255] * 3 + [128] * 3 + [0] * 3)
    save(tmp_path / "masks/001.png", shuffled)
    assert inspect(tmp_path)["classes"] == clean


def test_masks_saved_in_grey_among_colour_ones_are_no_further_classes(ordseg, tmp_path):
    write_folder(tmp_path, 6, values=np.uint8([[0, 0, 0], [200, 0, 0], [0, 200, 0]]))
    save(tmp_path / "masks/000.png", Image.open(tmp_path / "masks/000.png").convert("L"))
    assert "two kinds: " + str(tmp_path / "masks/000.png") in ordseg("inspect", tmp_path, fails=True)


def test_classes_drawn_in_black_on_white_are_not_read_inverted(ordseg, tmp_path):
    for k in range(5):
        save(tmp_path / f"images/{k}.png", photo(rings(k)))
        save(tmp_path / f"masks/cell/{k}.png", rings(k) < 1)
        save(tmp_path / f"masks/core/{k}.png", rings(k) < 2)
    for command in (
        ["inspect", tmp_path, "--masks=masks/{class}/{case}.png"],
        ["fit", "--data.root", tmp_path, "--data.classes=[outside, cell, core]"],
    ):
        assert "black on white" in ordseg(*command, fails=True)
