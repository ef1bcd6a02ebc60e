"""There is one default recipe, and runs that were made under another are never mixed with it."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from ordseg import OrdinalSegmenter
from ordseg.catalog.recipe import RECIPE
from ordseg.data import FolderDataModule, SplitRule
from ordseg.experiments.run import Run
from ordseg.experiments.run_record import RunRecord
from ordseg.experiments.studies.jobs import read_study
from tests.helpers import CLASSES, REPOSITORY, read_json, write_folder, write_yaml

STUDY = ["study", "--config=study.yaml", "--out=study"]


def test_the_config_of_inspect_spells_out_the_defaults(ordseg, folder):
    ordseg("inspect", folder, "--write-config=written.yaml")
    bare = write_yaml(Path("bare.yaml"), {"data": {"root": str(folder), "classes": CLASSES}})
    written, default = (Run("fit", [f"--config={path}"]) for path in ("written.yaml", bare))
    assert written.plain_config["trainer"] == default.plain_config["trainer"]
    assert vars(written.model.options) == vars(default.model.options) == vars(OrdinalSegmenter().options)
    assert OrdinalSegmenter().options.dice_weight == 1


def test_a_change_to_another_default_of_training_has_to_join_the_recipe():
    """Runs record only the ``Recipe``. Were one of these to change, a study could mix runs from before and after."""
    options = vars(OrdinalSegmenter().options)
    assert {name: value for name, value in options.items() if value and name not in RECIPE.model} == {
        "arch": "unet",
        "encoder_name": "tu-resnet18",
        "encoder_weights": "imagenet",
        "head": "softmax",
        "decode": "auto",
        "lr": 0.01,
        "encoder_lr_factor": 0.1,
        "weight_decay": 0.01,
        "start_scale": 0.5,
        "average_weights": True,
        "spatial_dims": 2,
    }


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("configs/studies/*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_study_leaves_nothing_to_the_default_recipe(path):
    for job in read_study(path):
        assert any("dice_weight" in config.get("model", {}) for config in job.configs)
        assert '"learn_rules": false' in json.dumps(job.configs)
        assert '"group_by": "given"' in json.dumps(job.configs)
        assert any({"max_epochs", "max_steps"} & set(config.get("trainer", {})) for config in job.configs)


@pytest.fixture
def released_study():
    """The folders of the runs in a study that format 1 has finished."""
    shutil.copytree(REPOSITORY / "tests/fixtures/format-1", ".", dirs_exist_ok=True)
    write_folder(Path("rings"))
    return [job.folder(Path("study")) for job in read_study(Path("study.yaml"))]


def test_a_half_finished_study_ends_under_the_defaults_that_it_began_with(ordseg, released_study):
    shutil.rmtree(released_study[1])
    printed = ordseg(*STUDY)
    assert "began under earlier defaults" in printed
    assert printed.count("Running") == 1
    assert "train/soft_dice" not in read_json(released_study[1] / "history.json")[-1]
    assert "learn_rules: false" in (released_study[1] / "config.yaml").read_text()


def test_a_new_study_has_todays_defaults(ordseg, released_study):
    shutil.rmtree("study")
    assert "earlier defaults" not in ordseg(*STUDY, "--index=0")
    assert "train/soft_dice" in read_json(released_study[0] / "history.json")[-1]


def test_runs_of_different_defaults_are_never_compared(ordseg, released_study):
    RunRecord("finished", RECIPE).write(released_study[1])
    assert "made under different defaults" in ordseg(*STUDY, "--tables", fails=True)


@pytest.mark.parametrize(("dice_weight", "done"), [(0, 4), (1, 0)])
def test_the_upgrade_step_keeps_the_finished_runs(ordseg, released_study, dice_weight, done):
    study = yaml.safe_load(Path("study.yaml").read_text())
    study["config"]["model"]["dice_weight"] = dice_weight
    study["config"]["data"] = {"init_args": {"learn_rules": False}}
    write_yaml(Path("study.yaml"), study)
    assert ordseg(*STUDY, "--list").count("done") == done


def test_a_half_finished_study_never_goes_on_with_other_splits(ordseg, released_study):
    shutil.rmtree(released_study[1])
    data = FolderDataModule("rings", CLASSES, split=SplitRule(folds=2, fold=1))
    data.setup()
    (released_study[3] / "splits.json").write_text(json.dumps(data.file_lists()))
    Path("rings/index.csv").write_text("stem,Patient ID\n" + "".join(f"{k:03},{k // 2}\n" for k in range(15)))
    assert "would have other splits" in ordseg(*STUDY, fails=True)
