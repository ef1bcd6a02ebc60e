"""``inspect`` and training look at the same images, and so decide the same."""

import json
from pathlib import Path

import numpy as np
import pytest

from ordseg.catalog.data_folder import read_folder
from ordseg.catalog.inspection import inspect_folder
from ordseg.data import FolderDataModule
from ordseg.experiments.run import Run
from tests.helpers import CLASSES, GREYS, occluded, photo, rings, save, write_folder


def strata(seed):
    rows = np.indices((200, 310))[0] + seed
    return np.uint8(rows > 60) + np.uint8(rows > 64)


def both_plans(root):
    inspection = inspect_folder(read_folder(root), ["background=0", "ring=128", "core=255"])
    data = FolderDataModule(root, CLASSES)
    data.setup("test")
    return inspection, data


@pytest.mark.parametrize("labels", [rings, occluded, strata])
def test_training_without_keys_makes_the_plan_of_inspect(tmp_path, labels):
    inspection, data = both_plans(write_folder(tmp_path, labels=labels))
    assert inspection.plan == data.plan
    assert str(inspection.splits) == str(data.splits) == "10 train, 2 val, 3 test"


def test_many_small_images_give_the_same_plan_although_inspect_counts_them_in_processes(tmp_path):
    inspection, data = both_plans(write_folder(tmp_path, 200, lambda seed: rings(seed, (16, 20))))
    assert inspection.plan == data.plan


def test_held_out_images_have_no_say_in_either_plan(tmp_path):
    write_folder(tmp_path)
    splits = ["train"] * 9 + ["val"] * 3 + ["test"] * 3
    Path("index.csv").write_text("stem,split\n" + "".join(f"{k:03d},{split}\n" for k, split in enumerate(splits)))
    before = both_plans(tmp_path)[1].plan
    for number in range(9, 15):
        save(tmp_path / f"images/{number:03d}.png", photo(occluded(number), number) // 2)
        save(tmp_path / f"masks/{number:03d}.png", GREYS[occluded(number)])
    assert [each.plan for each in both_plans(tmp_path)] == [before, before]


def test_the_written_config_gives_the_printed_plan(ordseg, tmp_path):
    write_folder(tmp_path / "strata", labels=strata)
    printed = json.loads(ordseg("inspect", "strata", "--json", "--write-config=strata.yaml"))
    data = Run("fit", ["--config=strata.yaml"]).datamodule
    data.setup("test")
    assert printed["mean"] == pytest.approx(data.spec.mean)
    assert printed["splits"] == {split: len(names) for split, names in data.file_lists().items()}
    assert data.plan.augmentation == both_plans(tmp_path / "strata")[1].plan.augmentation
