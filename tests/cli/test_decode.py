import os
import subprocess
import sys
from inspect import signature
from pathlib import Path
from shutil import copytree, ignore_patterns

import numpy as np
import pytest
import tifffile
from PIL import Image

from ordseg.cli.config_classes import FOLDER_KEYS
from ordseg.data import FolderDataModule, OrdinalDataModule
from ordseg.decoding import Stack
from tests.helpers import CLASSES, GREYS, REPOSITORY, layers, rings, save, softened, write_folder, write_yaml
from tests.literal_rules import columns_are_stacked, count_pieces, dice

DECODE = ["decode", "scores", "--config=c.yaml", "--out=out"]


@pytest.fixture(autouse=True)
def _rings(_isolated):
    write_yaml(Path("c.yaml"), {"data": {"classes": CLASSES, "pieces": {"ring": 1}}})
    Path("scores").mkdir()


def probabilities(labels, count=3, noise=2.5):
    return np.exp(softened(labels, count, noise=noise))


def test_the_config_of_inspect_makes_another_tools_layers_valid(ordseg):
    write_folder(Path("set"), 24, lambda seed: layers(seed, fluid=True), np.arange(6, dtype=np.uint8))
    ordseg("inspect", "set", "--write-config=layers.yaml")
    truth = layers(99, fluid=True)
    scores = probabilities(truth, 6)
    np.savez_compressed("scores/nnunet.npz", probabilities=scores[:, None])
    Path("scores/nnunet.pkl").write_bytes(b"what nnU-Net leaves beside it")
    np.save("scores/half.npy", scores.astype(np.float16))
    assert "Wrote 2 masks" in ordseg(*DECODE, "--config=layers.yaml")
    for name in ("nnunet", "half"):
        mask = np.asarray(Image.open(f"out/{name}.png"))
        assert columns_are_stacked(mask, Stack((0, 1, 2, 3, 4, 0), may_vanish=(2,)), free=[5])
        assert dice(truth, mask) > dice(truth, scores.argmax(axis=0))


def test_it_gives_the_masks_of_predict(ordseg, trained, folder):
    ordseg(
        "predict",
        "--ckpt_path",
        trained / "best.ckpt",
        "--images",
        folder / "images",
        "--out=own",
        "--probabilities=scores",
        "--decode=consistent",
    )
    write_yaml(Path("c.yaml"), {"data": {"classes": CLASSES, "pieces": {"ring": 1, "core": 1}}})
    ordseg(*DECODE)
    for path in Path("own").iterdir():
        assert (np.asarray(Image.open(path)) == np.asarray(Image.open(Path("out", path.name)))).mean() > 0.999


def test_a_volume_becomes_a_stack_of_pages_and_may_be_written_again(ordseg):
    np.save("scores/a.npy", probabilities(rings(0, (3, 40, 56))))
    for _ in range(2):
        assert "From one slice to the next, these never touch" in ordseg(*DECODE)
    mask = tifffile.imread("out/a.tif")
    assert mask.shape == (3, 40, 56)
    assert set(np.unique(mask)) <= set(GREYS)
    assert count_pieces(mask > 0) == 1


def test_thick_slices_may_be_left_their_contacts(ordseg):
    truth = np.stack([0 * rings(), rings(), rings()])
    np.save("scores/a.npy", np.exp(softened(truth, 3, blur=0)))
    assert "pass --within_slices" in ordseg(*DECODE)
    ordseg(*DECODE, "--within_slices")
    np.testing.assert_array_equal(tifffile.imread("out/a.tif"), GREYS[truth])


@pytest.mark.parametrize("command", [DECODE, ["fit", "--config=c.yaml"]])
def test_a_misspelt_rule_is_refused(ordseg, command):
    write_yaml(Path("c.yaml"), {"data": {"root": "set", "classes": CLASSES, "piece": {}}})
    assert "'piece' is unknown" in ordseg(*command, fails=True)


def test_the_keys_that_are_known_without_torch_are_those_of_the_datamodule():
    options = {*signature(FolderDataModule).parameters, *signature(OrdinalDataModule).parameters}
    assert set(FOLDER_KEYS) == options - {"order", "codes", "kwargs"}


def test_channels_may_follow_the_mask_values(ordseg):
    write_yaml(Path("c.yaml"), {"data": {"classes": {"background": 0, "ring": 2, "core": 1}}})
    stored = np.uint8([0, 2, 1])[rings()]
    np.save("scores/a.npy", probabilities(stored, noise=0))
    assert "pass --by_value" in ordseg(*DECODE)
    ordseg(*DECODE, "--by_value")
    assert (np.asarray(Image.open("out/a.png")) == stored).mean() > 0.99


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda probs: probs[1:], "where the config's classes need (3, H, W)"),
        (lambda probs: probs.transpose(1, 2, 0), "with the classes first"),
        (np.log, "these are no probabilities"),
        (lambda probs: np.uint8(255 * probs), "these are no probabilities"),
        (np.sqrt, "these are no probabilities"),
        (lambda probs: np.where(probs > 0.9, np.nan, probs), "not finite"),
        (lambda probs: probs.astype(object), "no NumPy array of numbers"),
    ],
)
def test_a_bad_file_is_an_error_and_costs_only_itself(ordseg, spoil, message):
    np.save("scores/bad.npy", spoil(probabilities(rings())))
    np.save("scores/good.npy", probabilities(rings()))
    error = ordseg(*DECODE, fails=True)
    assert "bad.npy" in error
    assert message in error
    assert [path.name for path in Path("out").iterdir()] == ["good.png"]


def test_a_file_of_the_users_is_never_replaced(ordseg):
    np.save("scores/a.npy", probabilities(rings()))
    save(Path("out/a.png"), GREYS[rings()])
    assert "would be overwritten" in ordseg(*DECODE, fails=True)


def test_it_needs_no_torch_and_no_folder_to_keep_compiled_code_in():
    np.save("scores/a.npy", probabilities(rings()))
    copytree(REPOSITORY / "ordseg", "installed/ordseg", ignore=ignore_patterns("__pycache__"))
    # A file in a folder's place cannot be written to, even by root.
    for package in Path("installed").rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    Path("home").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    environment |= {"PYTHONPATH": "installed", "HOME": str(Path("home").resolve())}
    script = f"import sys; from ordseg.cli import main; sys.exit(main({DECODE}) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert count_pieces(np.asarray(Image.open("out/a.png")) > 0) == 1
    assert not list(Path().rglob("*.nbi"))
