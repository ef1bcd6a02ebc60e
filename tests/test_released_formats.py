"""What users stored with a released ordseg still opens. tests/fixtures/format-1/README.md describes the files."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from PIL import Image

from ordseg import ClassOrder, OrdinalSegmenter, Predictor
from ordseg.callbacks import CSNP
from ordseg.checkpoint import migrate
from ordseg.data import FolderDataModule
from ordseg.decoding import Rules, decode
from ordseg.errors import OrdsegError
from ordseg.experiments.run import Run
from ordseg.files.writing import write_json
from ordseg.scores.contacts import border_lengths, count_contacts
from tests.helpers import CLASSES, QUIET, REPOSITORY, layers, photo, read_json, rings, save, softened, write_folder
from tests.literal_rules import dice, has_forbidden_contact
from tests.user_code import SmallNetwork

IMAGE = photo(rings(77), 77)
SAME_COMMAND = ["train", "--config=rings.yaml", "--data.size=[80, 112]", "--trainer.callbacks+=CSNP"]
STUDY = ["study", "--config=study.yaml", "--out=study"]


@pytest.fixture(autouse=True)
def _stored_files(_isolated):
    shutil.copytree(REPOSITORY / "tests/fixtures/format-1", ".", dirs_exist_ok=True)
    write_folder(Path("rings"))


@pytest.mark.parametrize(
    ("name", "path"), [("interrupted", "interrupted/last.ckpt"), ("crops", "crops.ckpt"), ("gaussian", "gaussian.ckpt")]
)
def test_a_checkpoint_gives_the_same_argmax_masks(name, path):
    labels = Predictor.from_checkpoint(path, decode="argmax")(IMAGE)
    np.testing.assert_array_equal(labels, Image.open(f"argmax/{name}.png"))


def test_a_checkpoint_from_the_users_own_loader_gives_the_same_mask():
    labels = Predictor.from_checkpoint("own-loader.ckpt", network=SmallNetwork())(IMAGE / 255)
    np.testing.assert_array_equal(labels, Image.open("argmax/own-loader.png"))


def test_a_checkpoint_without_an_average_predicts_and_trains_on(ordseg):
    labels = Predictor.from_checkpoint("no-averaging.ckpt")(IMAGE)
    assert (labels == np.asarray(Image.open("no-averaging.png"))).mean() > 0.999
    ordseg("train", "--ckpt_path=no-averaging.ckpt", "--data.root=rings", "--trainer.max_epochs=61", "--out=run")
    assert read_json("run/metrics.json")["dice"] > 0.8


def test_a_trainer_resumes_with_the_latest_weights_the_regularizer_and_the_split(caplog):
    stored, regularizer, seen = torch.load("interrupted/last.ckpt"), CSNP(), {}

    class FirstStep(Callback):
        def on_train_batch_start(self, trainer, module, *args):
            seen.setdefault("weights", module.network.head.weight.detach().clone())
            seen.setdefault("norms", regularizer.state_dict()["norms"])
            seen.setdefault("step", trainer.global_step)

    data = FolderDataModule("rings", CLASSES, size=(80, 112), batch_size=4)
    trainer = Trainer(max_epochs=31, callbacks=[regularizer, FirstStep()], accelerator="cpu", **QUIET)
    trainer.fit(OrdinalSegmenter(arch="paper-unet", arch_kwargs={"width": 2}), data, ckpt_path="interrupted/last.ckpt")
    assert seen["step"] == 90
    assert "trained with dice_weight=0.0, and training goes on with 1.0" in caplog.text
    assert torch.equal(seen["weights"], stored["callbacks"]["AverageWeights"]["network.head.weight"])
    assert not torch.equal(seen["weights"], stored["state_dict"]["network.head.weight"])
    assert torch.equal(seen["norms"], stored["callbacks"]["CSNP0"]["norms"])
    assert data.state_dict()["splits"] == stored["FolderDataModule"]["splits"]


@pytest.mark.parametrize("command", [SAME_COMMAND, ["train", "--config=interrupted/config.yaml"]])
def test_an_interrupted_run_ends_under_the_recipe_that_it_began_with(ordseg, command):
    before = torch.load("interrupted/last.ckpt")["callbacks"]["History"]["rows"]
    write_json(Path("interrupted/exported.json"), [])  # Any command may have written to the folder meanwhile.
    ordseg(*command, "--out=interrupted")
    history = read_json("interrupted/history.json")
    assert history[: len(before)] == before
    assert history[-1]["step"] == 300
    assert "train/soft_dice" not in history[-1]
    assert not torch.load("interrupted/best.ckpt")["ordseg"].get("verdicts")
    assert read_json("interrupted/metrics.json")["dice"] > 0.6  # as with 24f46bb; the network is tiny


def test_the_tables_and_plots_of_a_finished_study_may_be_written_again(ordseg):
    save(Path("study/plots/1-rings-weight.png"), IMAGE)
    ordseg(*STUDY, "--tables")
    assert Image.open("study/plots/1-rings-weight.png").width > 1000


def test_a_checkpoint_refuses_images_on_another_scale():
    checkpoint = torch.load("crops.ckpt")
    data = checkpoint["ordseg"]["data"]
    data |= {
        "pixels": data["pixels"] | {"dtype": "uint16", "high": 65535},
        "mean": tuple(257 * m for m in data["mean"]),
    }
    torch.save(checkpoint, "deep.ckpt")
    with pytest.raises(OrdsegError, match="trained on images from 0 to 65535"):
        Predictor.from_checkpoint("deep.ckpt")(IMAGE.astype(np.uint16) * 16)


def test_a_finished_study_gives_the_same_tables_without_a_run(ordseg):
    tables = Path("study/tables.md").read_text()
    Path("study/tables.md").unlink()
    assert "Running" not in ordseg(*STUDY)
    assert Path("study/tables.md").read_text() == tables
    assert "Running" not in ordseg(*STUDY)
    assert len(list(Path("study/plots").glob("*.png"))) == 2


@pytest.mark.parametrize(("monitor", "mode"), [("val/my_error", "min"), ("val/overlap", "max"), ("val/dice", None)])
def test_a_run_that_watched_an_own_score_keeps_its_direction(monitor, mode):
    checkpoint = torch.load("interrupted/last.ckpt")
    checkpoint["ordseg"]["config"]["monitor"] = monitor
    torch.save(checkpoint, "own-score.ckpt")
    assert Run("fit", ["--ckpt_path=own-score.ckpt"]).config.monitor_mode == mode


def test_a_released_model_of_layers_between_one_background_is_repaired_locally():
    """Format 1 knew only the order, which such layers close into a ring. Its decoder flooded the image."""
    checkpoint, truths = torch.load("crops.ckpt"), [layers(seed) for seed in range(12)]
    contacts = sum(count_contacts(truth, 5) for truth in truths)
    checkpoint["ordseg"]["data"] |= {
        "order": ClassOrder.chain(5).to_dict(),
        "borders": border_lengths(contacts).tolist(),
    }
    rules = Rules.from_dict(migrate(checkpoint)["ordseg"]["data"]["rules"])
    scores = [softened(truth, 5, seed, blur=1.5, noise=1.5) for seed, truth in enumerate(truths)]
    masks = [decode(each, rules).labels for each in scores]
    assert not any(has_forbidden_contact(mask, rules) for mask in masks)
    assert dice(truths, masks) > dice(truths, [each.argmax(axis=0) for each in scores]) - 0.003
