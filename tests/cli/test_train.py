import shutil
from pathlib import Path

import pytest
import torch
import yaml
from filelock import FileLock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ordseg.scores.table import SCORES
from tests.helpers import CLASSES, finish, read_json, rings, start, tiny_config, write_folder, write_yaml


def load(path):
    return torch.load(path, weights_only=True)


def test_a_run_learns_and_leaves_its_files(trained):
    scores = read_json(trained / "metrics.json")
    assert scores["dice"] > 0.9
    assert scores["cs"] == scores["cs_truth"] == 0
    assert {"dice_argmax", "cs_argmax", "up", "hd95"} < set(scores)
    assert {"best.ckpt", "last.ckpt", "config.yaml", "report.html", "per_image.csv"} < {
        p.name for p in trained.iterdir()
    }
    assert {split: len(names) for split, names in read_json(trained / "splits.json").items()} == {
        "train": 10,
        "val": 2,
        "test": 3,
    }
    best = max(read_json(trained / "history.json"), key=lambda row: row["val/dice"])
    assert load(trained / "best.ckpt")["global_step"] == best["step"]


def test_tensorboard_has_each_term_score_and_picture(trained):
    tags = EventAccumulator(str(trained / "tensorboard")).Reload().Tags()
    assert {"train/cross_entropy", "train/csnp", "weight/csnp", "val/dice", "val/up", "test/cs"} < set(tags["scalars"])
    assert "val/0" in tags["images"]


def test_test_and_validate_work_from_the_checkpoint_alone(ordseg, trained):
    ordseg(
        "test",
        "--ckpt_path",
        trained / "best.ckpt",
        "--config",
        write_yaml(Path("overlay.yaml"), {"trainer": {"devices": 1}}),
        "--out=again",
    )
    assert read_json("again/metrics.json") == read_json(trained / "metrics.json")
    assert "before decoding" in ordseg("validate", "--ckpt_path", trained / "best.ckpt")


def test_fit_resumes_from_the_checkpoint_alone_and_what_is_typed_wins(ordseg, trained):
    ordseg("fit", "--ckpt_path", trained / "last.ckpt", "--trainer.max_epochs=27", "--model.decode=argmax")
    resumed = load("lightning_logs/version_0/checkpoints/last.ckpt")
    assert resumed["global_step"] == 27 * 3
    assert resumed["hyper_parameters"]["decode"] == "argmax"
    assert resumed["callbacks"]["CSNP0"]["norms"].all()


@pytest.mark.parametrize("scheduler", [[], ["--lr_scheduler=StepLR", "--lr_scheduler.step_size=1"]])
def test_optimizer_and_scheduler_the_lightningcli_way(ordseg, config, scheduler):
    ordseg("train", "--config", config, "--out=run", "--optimizer=SGD", "--optimizer.lr=0.5", *scheduler)
    ordseg("fit", "--ckpt_path=run/last.ckpt", "--out=more", "--trainer.max_epochs=3")
    group = load("more/last.ckpt")["optimizer_states"][0]["param_groups"][0]
    assert "nesterov" in group
    assert group["lr"] == pytest.approx(0.5 * (0.001 if scheduler else 0.01))


def test_a_subclass_and_an_own_regularizer_through_the_cli(ordseg, config, folder):
    mine = ["--model", "tests.user_code.SmallSegmenter"]
    ordseg(
        "train",
        "--config",
        config,
        "--out=run",
        *mine,
        "--model.width=5",
        "--trainer.callbacks+=tests.user_code.Entropy",
    )
    assert {"train/logit_size", "train/entropy"} < set(read_json("run/history.json")[-1])
    for command in (["predict", "--images", folder / "images", "--out=masks"], ["test", "--out=again"]):
        assert "written by tests.user_code.SmallSegmenter" in ordseg(*command, "--ckpt_path=run/best.ckpt", fails=True)
        ordseg(*command, "--ckpt_path=run/best.ckpt", *mine)
    assert read_json("again/metrics.json") == read_json("run/metrics.json")
    assert "only at your request" in ordseg("fit", "--ckpt_path=run/last.ckpt", *mine, fails=True)


def test_an_own_network_through_the_cli(ordseg, config, folder):
    ordseg("train", "--config", config, "--out=run", "--model.network=tests.user_code.SmallNetwork")
    predict = ["predict", "--ckpt_path=run/best.ckpt", "--images", folder / "images", "--out=masks"]
    assert "weights of a tests.user_code.SmallNetwork" in ordseg(*predict, fails=True)
    assert "Wrote 15 masks" in ordseg(*predict, "--network=tests.user_code.SmallNetwork")


def test_the_gaussian_classifier_goes_through_the_same_commands(ordseg, config, folder):
    ordseg(
        "train",
        "--config",
        config,
        "--out=run",
        "--model=GaussianSegmenter",
        "--model.feature=1",
        "--model.decode=argmax",
    )
    assert read_json("run/metrics.json")["dice"] > 0.7
    ordseg("test", "--ckpt_path=run/best.ckpt", "--out=again")
    assert read_json("again/metrics.json") == read_json("run/metrics.json")
    assert "Wrote 15 masks" in ordseg(
        "predict", "--ckpt_path=run/best.ckpt", "--images", folder / "images", "--out=masks"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data.root=nowhere"], "nowhere: no such folder"),
        (["--model.arhc=fpn"], "arhc"),
        (["--trainer.max_epochs=many"], "max_epochs"),
        (["--model.arch=vnet"], "choose from unet"),
        (["--model.class_weights=[1, 2]"], "one weight"),
        (["--trainer.callbacks+=CSNP", "--trainer.callbacks.weight=-1"], "weight=-1"),
        (["--trainer.accelerator=quantum"], "quantum"),
        (["--model.lr=-1"], "must not be negative"),
        (["--monitor=dice"], "could not find the monitored key"),
        (["--trainer.callbacks+=CSNPP"], "CSNPP"),
        (["--pixel_size=0"], "pixel_size=0"),
        (["--trainer.strategy=ddp_spawn"], "use ddp"),
        (["--model.arch=pan", "--model.arch_kwargs={}", "--data.batch_size=1"], "batches of one"),
        (["--lr_scheduler=ConstantLR"], "needs an --optimizer"),
        (["--config=missing.yaml"], "missing.yaml"),
        (["--ckpt_path=missing.ckpt"], "no such checkpoint"),
    ],
)
def test_a_mistake_gets_a_short_message(ordseg, config, options, message):
    error = ordseg("train", "--config", config, *options, fails=True).partition("ordseg train: error:")[2]
    assert message in error
    assert len(error.splitlines()) <= 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data.split.seed=1"], "the checkpoint was trained on"),
        (["--model.head=unimodal"], "conflicts with the checkpoint's 'softmax'"),
        (["--data.classes={background: 0, cell: [128, 255]}"], "the model's classes are [background > ring > core]"),
    ],
)
def test_conflicts_with_a_checkpoint_are_errors(ordseg, trained, options, message):
    assert message in ordseg("test", "--ckpt_path", trained / "best.ckpt", *options, fails=True)


def test_every_score_has_its_direction_and_unit_in_the_table(trained):
    assert set(read_json(trained / "metrics.json")) | {"loss"} == set(SCORES)


def test_the_direction_of_an_own_score_is_asked_for_and_never_guessed(ordseg, config):
    command = ["fit", "--config", config, "--out=run", "--trainer.callbacks+=CSNP", "--monitor=weight/csnp"]
    assert "--monitor_mode" in ordseg(*command, fails=True)
    ordseg(*command, "--monitor_mode=min", "--trainer.max_epochs=5", "--trainer.check_val_every_n_epoch=1")
    weights = [row["weight/csnp"] for row in read_json("run/history.json")]
    assert read_json("run/validation.json")["weight/csnp"] == min(weights) < max(weights)


def test_testing_needs_a_checkpoint(ordseg, config):
    assert "needs --ckpt_path" in ordseg("test", "--config", config, fails=True)


def test_a_finished_run_is_neither_repeated_nor_overwritten(ordseg, trained):
    shutil.copytree(trained, "run")
    before = {path: path.read_bytes() for path in Path("run").rglob("[!.]*.*")}
    same = ["train", "--config=run/config.yaml", "--out=run"]
    assert "Dice" in ordseg(*same)
    assert "model.init_args.lr differs" in ordseg(*same, "--model.lr=0.5", fails=True)
    assert "optimizer differs" in ordseg(*same, "--optimizer=SGD", fails=True)
    assert "already holds" in ordseg("test", "--ckpt_path=run/last.ckpt", "--out=run", fails=True)
    assert before == {path: path.read_bytes() for path in Path("run").rglob("[!.]*.*")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_from_a_windows_editor(ordseg, tmp_path, encoding):
    path = tiny_config(
        write_folder(tmp_path / "données"), classes=dict(zip(["no", "1", "é"], CLASSES.values(), strict=True))
    )
    text = yaml.safe_dump(yaml.safe_load(path.read_text()), sort_keys=False, allow_unicode=True).replace("'", "")
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    ordseg("train", "--config", path, "--out=run")
    assert load("run/best.ckpt")["ordseg"]["data"]["order"]["classes"] == ["no", "1", "é"]


def test_the_real_command_prints_its_terms_and_few_lines_of_progress(config):
    output = finish(start("train", "--config", config, "--trainer.enable_progress_bar=true", "--trainer.callbacks+=O2"))
    for expected in (
        "Loss: cross-entropy",
        "O2(weight=auto",
        "Decoding: these rules",
        "Rules, tried on the validation set",
        "Step 6, 100% of the budget, val/dice",
        "Files in runs/tiny",
    ):
        assert expected in output
    assert len(output.splitlines()) < 30


def test_a_folder_is_refused_while_it_holds_a_foreign_file_or_a_live_run(ordseg, config):
    Path("run").mkdir()
    mine = write_yaml(Path("run/config.yaml"), {"mine": 1})
    assert "from elsewhere" in ordseg("train", "--config", config, "--out=run", fails=True)
    mine.unlink()
    with FileLock("run/.lock"):
        assert "right now" in ordseg("train", "--config", config, "--out=run", fails=True)


def test_a_run_that_saved_nothing_does_not_block_its_correction(ordseg, config):
    command = ["train", "--config", config, "--out=run"]
    ordseg(*command, "--trainer.callbacks+=tests.user_code.Explodes", "--trainer.callbacks.after=0", fails=True)
    assert "Dice" in ordseg(*command)


def test_lightnings_early_stopping_and_a_monitor_that_should_fall(ordseg, config):
    stopping = ["--trainer.callbacks+=EarlyStopping", "--trainer.callbacks.monitor=val/loss"]
    ordseg(
        "fit", "--config", config, "--out=run", "--trainer.max_epochs=20", "--monitor=val/mean_step_error", *stopping
    )
    best = min(read_json("run/history.json"), key=lambda row: row["val/mean_step_error"])
    assert load("run/best.ckpt")["global_step"] == best["step"]


@pytest.mark.parametrize("command", ["fit", "train"])
def test_a_fast_dev_run_saves_nothing(ordseg, config, command):
    ordseg(command, "--config", config, "--trainer.fast_dev_run=true")
    assert not list(Path().rglob("*.ckpt"))


def test_resuming_at_another_size_changes_the_size_to_predict_at(ordseg, trained):
    ordseg("fit", "--ckpt_path", trained / "last.ckpt", "--trainer.max_epochs=26", "--data.size=16", "--out=run")
    assert load("run/last.ckpt")["ordseg"]["data"]["size"] == (16, 16)


def test_the_validation_of_a_continued_run_is_that_of_its_own_best_checkpoint(ordseg, trained):
    smaller = write_folder(Path("smaller"), labels=lambda k: rings(k, (20, 24)))
    further = ["--ckpt_path", trained / "last.ckpt", "--data.root", smaller, "--trainer.max_epochs=27"]
    ordseg("fit", *further, "--out=run")
    assert read_json("run/validation.json")["step"] == torch.load("run/best.ckpt")["global_step"]
