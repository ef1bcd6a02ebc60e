"""A rule that costs Dice on validation is dropped, and everything that reads the model knows."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from ordseg import ClassOrder, Predictor
from ordseg.data import FolderDataModule
from ordseg.decoding import Rules
from ordseg.rules.verdicts import judge
from tests.helpers import CLASSES, QUIET, photo, read_json, rings, tiny_config, write_folder
from tests.literal_rules import count_pieces, dice
from tests.user_code import SmallSegmenter


def pair_of_cells(seed):
    return np.hstack([rings(seed, (40, 44)), rings(seed + 50, (40, 44))])


def test_a_harmful_rule_is_dropped_and_consistent_still_enforces_it(ordseg, tmp_path):
    config = tiny_config(write_folder(tmp_path, labels=pair_of_cells), pieces={"ring": 1})
    ordseg("train", "--config", config, "--out=run", "--trainer.max_epochs=25")
    scores, report = read_json("run/metrics.json"), Path("run/report.html").read_text()
    assert scores["dice"] > scores["dice_argmax"] - 0.003
    assert scores["valid_share"] == scores["valid_share_argmax"] == 0
    assert "has at most 1 piece (dropped: validation Dice is" in report
    assert "background/core (kept: validation Dice is" in report

    image = photo(pair_of_cells(99), 99)
    for name in ("best", "last"):
        assert count_pieces(Predictor.from_checkpoint(f"run/{name}.ckpt")(image) > 0) >= 2
    assert count_pieces(Predictor.from_checkpoint("run/best.ckpt", decode="consistent")(image) > 0) == 1
    assert "(dropped: " in ordseg("predict", "--ckpt_path=run/best.ckpt", "--images=images", "--out=predicted")

    ordseg("test", "--ckpt_path=run/best.ckpt", "--data.pieces={ring: 2}", "--out=two")
    assert "2 pieces (enforced, but not tried on validation)" in Path("two/report.html").read_text()
    assert read_json("two/metrics.json")["valid_share"] == 1

    ordseg("test", "--ckpt_path=run/best.ckpt", "--model.decode=consistent", "--out=all")
    rows = list(csv.DictReader(Path("all/per_image.csv").read_text("utf-8-sig").splitlines()))
    assert {(row["valid"], row["valid_argmax"]) for row in rows} == {("True", "False")}
    changed = np.mean([float(row["changed_share"]) for row in rows])
    assert read_json("all/metrics.json")["changed_share"] == pytest.approx(changed)
    assert changed > 0.1
    assert "decoding changed" in Path("all/report.html").read_text()


def test_the_best_weights_are_judged_and_the_module_keeps_its_own(folder):
    worst = ModelCheckpoint("saved", monitor="val/dice", mode="min")
    module, data = SmallSegmenter(lr=0.05), FolderDataModule(folder, CLASSES)
    Trainer(max_epochs=8, callbacks=[worst], accelerator="cpu", **QUIET | {"enable_checkpointing": True}).fit(
        module, data
    )
    saved = SmallSegmenter.load_from_checkpoint(worst.best_model_path)
    assert saved.pipeline.verdicts == module.pipeline.verdicts
    assert not torch.equal(saved.network[0].weight, module.network[0].weight)

    numbers = [int(name) for name in data.file_lists()["val"]]
    masks = [Predictor(saved)(photo(rings(number), number)) for number in numbers]
    last = module.pipeline.verdicts[-1]
    assert (last.dice_with if last.kept else last.dice_without) == pytest.approx(
        dice([rings(k) for k in numbers], masks)
    )


def test_two_rules_that_do_the_same_harm_are_both_dropped_and_a_harmless_one_is_kept():
    rules = replace(Rules.of_order(ClassOrder.chain(3)), pieces=((1, 1), (2, 1)))
    verdicts = judge(rules, 2, lambda tried: [0.5 if each.pieces else 0.9 for each in tried])
    assert {verdict.rule: verdict.kept for verdict in verdicts} == {
        "contacts": True,
        "pieces of 1": False,
        "pieces of 2": False,
    }


def test_a_callback_with_more_than_plain_values_does_not_end_a_finished_fit(folder):
    class Odd(Callback):
        def state_dict(self):
            return {"number": np.float64(1)}

    module, saver = SmallSegmenter(), ModelCheckpoint("saved", monitor="val/dice")
    trainer = Trainer(
        max_epochs=1, callbacks=[Odd(), saver], accelerator="cpu", **QUIET | {"enable_checkpointing": True}
    )
    with pytest.warns(UserWarning, match="has no part in the trial"):
        trainer.fit(module, FolderDataModule(folder, CLASSES))
    assert module.pipeline.verdicts
