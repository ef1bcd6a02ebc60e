"""Over all the options: each survives a checkpoint, and whatever is typed on resuming wins or is refused."""

import json
from pathlib import Path

import pytest
import torch

from ordseg.cli import main
from ordseg.experiments.options import CommandLine
from ordseg.experiments.run import Run
from ordseg.experiments.run_record import flatten
from ordseg.experiments.stored_config import OF_THE_MACHINE, stored_config
from tests.helpers import CLASSES, read_json, rings, tiny_config, write_folder, write_yaml


def group(checkpoint, number=0):
    return checkpoint["optimizer_states"][0]["param_groups"][number]


def weights_differ(resumed, plain):
    return any(not torch.equal(value, plain["state_dict"][name]) for name, value in resumed["state_dict"].items())


def spec_has(name, value):
    return lambda resumed, plain: resumed["ordseg"]["data"][name] == value != plain["ordseg"]["data"][name]


def rules_differ(resumed, plain):
    return resumed["ordseg"]["data"]["rules"] != plain["ordseg"]["data"]["rules"]


def splits_differ(resumed, plain):
    return resumed["ordseg"]["splits"]["splits"] != plain["ordseg"]["splits"]["splits"]


# Each option has a value to type, and then a sign that it has won, or the words with which it is refused.
TYPED = {
    "seed_everything": (5, weights_differ),
    "monitor": ("val/loss", lambda resumed, _: any("val/loss" in key for key in resumed["callbacks"])),
    "monitor_mode": ("min", lambda resumed, _: any("'mode': 'min'" in key for key in resumed["callbacks"])),
    "optimizer": ("SGD", "another optimizer"),
    "lr_scheduler": ("ConstantLR", "needs an --optimizer"),
    "model.arch": ("fpn", "arch='fpn'"),
    "model.encoder_name": ("tu-resnet34", "no encoder to choose"),
    "model.encoder_weights": (None, "cannot take effect"),
    "model.in_channels": (1, "in_channels"),
    "model.arch_kwargs": ({"width": 6}, "conflicts"),
    "model.network": ("tests.user_code.SmallNetwork", "weights"),
    "model.head": ("unimodal", "conflicts"),
    "model.decode": (
        "argmax",
        lambda resumed, plain: plain["ordseg"]["verdicts"] and not resumed["ordseg"]["verdicts"],
    ),
    "model.class_weights": ([1, 5, 9], weights_differ),
    "model.dice_weight": (3, weights_differ),
    "model.lr": (0.05, lambda resumed, plain: group(resumed)["lr"] == pytest.approx(5 * group(plain)["lr"])),
    "model.encoder_lr_factor": (
        0.5,
        lambda resumed, plain: group(resumed, 1)["lr"] == pytest.approx(5 * group(plain, 1)["lr"]),
    ),
    "model.weight_decay": (5, weights_differ),
    "model.start_scale": (1, weights_differ),
    "model.average_weights": (False, weights_differ),
    "model.init_from": ("other.ckpt", "give one of them"),
    "model.normalization": ({"mean": 1}, "knows its images' mean"),
    "data.root": ("other", splits_differ),
    "data.classes": ({"a": 0, "b": 128, "c": 255}, "the model's classes are"),
    "data.edges": ([], "the model's classes are"),
    "data.abstract": (["x"], "need `edges`"),
    "data.allow": ([["background", "core"]], rules_differ),
    "data.ignore": (7, lambda resumed, _: resumed["ordseg"]["data"]["codes"]["ignore"] == [7]),
    "data.images": ("none", "no such folder"),
    "data.masks": ("none", "no such folder"),
    "data.index": ("none.csv", "no such file"),
    "data.threshold": (2, "is a share of"),
    "data.select": ({"site": "a"}, "needs an index.csv"),
    "data.group_by": ("site", "with no index.csv"),
    "data.size": (48, spec_has("size", (48, 48))),
    "data.crop": (32, spec_has("crop", (32, 32))),
    "data.batch_size": (2, lambda resumed, plain: resumed["global_step"] > plain["global_step"]),
    "data.augment.rotation": (0, weights_differ),
    "data.augment.horizontal_flip": (False, weights_differ),
    "data.augment.vertical_flip": (False, weights_differ),
    "data.augment.crop": (0, weights_differ),
    "data.augment.brightness": (0, weights_differ),
    "data.augment.contrast": (0, weights_differ),
    "data.split.val": (0.5, "was trained on"),
    "data.split.test": (0.5, "was trained on"),
    "data.split.seed": (1, "was trained on"),
    "data.split.folds": (2, "was trained on"),
    "data.split.fold": (1, "needs split.folds"),
    "data.split.method": ("paper", "was trained on"),
    "data.split.train_fraction": (0.5, splits_differ),
    "data.unlabelled": ("other/images", weights_differ),
    "data.stack": (list(CLASSES), "columns pass through"),
    "data.stack_axis": ("depth", "stack"),
    "data.may_vanish": (["ring"], "stack"),
    "data.max_step": (3, "stack"),
    "data.free": (["core"], rules_differ),
    "data.pieces": ({"core": 3}, rules_differ),
    "data.forbid": ([["ring", "core"]], "side by side"),
    "data.learn_rules": (False, rules_differ),
}
WITHOUT_EFFECT_ON_THIS_FIT = {
    *("pixel_size", "model.assume"),  # for scoring and prediction
    *("model.compile", "data.cache_gb", "data.num_workers"),  # speed
    *("model.order", "model.spatial_dims"),  # for a loader of one's own
    *("data.augment.depth_flip", "data.split.score_predictions"),  # for other data
}


def options_of(run):
    return {name.replace("init_args.", ""): value for name, value in flatten(run.plain_config).items()}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A short run on images that progressive resizing shrinks, and the same run resumed as it is."""
    root = write_folder(tmp_path_factory.mktemp("first"))
    config = tiny_config(root, size=[80, 96])
    assert main(["fit", f"--config={config}", f"--out={root}/run", "--trainer.max_epochs=1"]) == 0
    resume = [
        "fit",
        f"--ckpt_path={root}/run/last.ckpt",
        "--trainer.max_epochs=4",
        "--trainer.enable_progress_bar=false",
    ]
    assert main([*resume, f"--out={root}/plain"]) == 0
    return resume, torch.load(root / "plain/last.ckpt")


def test_every_option_is_in_the_table(config):
    names = {name for name in options_of(Run("fit", [f"--config={config}"])) if not name.startswith("trainer.")}
    known = {*TYPED, *WITHOUT_EFFECT_ON_THIS_FIT, "model.class_path", "data.class_path"}
    assert names - known == set()


@pytest.mark.parametrize("name", TYPED)
def test_what_is_typed_on_resuming_wins_or_is_refused(ordseg, first, name):
    (resume, plain), (value, outcome) = first, TYPED[name]
    write_folder(Path("other"), 8, lambda k: rings(k + 30))
    command = [*resume, f"--{name}={value if isinstance(value, str) else json.dumps(value)}", "--out=run"]
    if isinstance(outcome, str):
        assert outcome in ordseg(*command, fails=True)
    else:
        ordseg(*command)
        assert outcome(torch.load("run/last.ckpt"), plain)


def test_every_option_survives_a_checkpoint(ordseg, folder):
    """With all of them away from their defaults, as far as one fit can have that."""
    model = {
        "arch": "paper-unet",
        "arch_kwargs": {"width": 2},
        "encoder_weights": None,
        "in_channels": 3,
        "head": "ordinal",
    }
    model |= {
        "decode": "argmax",
        "class_weights": "balanced",
        "dice_weight": 2,
        "start_scale": 0.9,
        "assume": ["same_field"],
    }
    data = {"root": str(folder), "classes": CLASSES, "size": 32, "batch_size": 3, "ignore": 9, "group_by": "given"}
    data |= {"split": {"seed": 3, "val": 0.2}, "augment": {"rotation": 5}, "pieces": {"core": 2}, "cache_gb": 1}
    trainer = {
        "max_steps": 2,
        "min_steps": 1,
        "precision": "bf16-mixed",
        "gradient_clip_val": 1,
        "limit_val_batches": 1,
    }
    trainer |= {"deterministic": False, "benchmark": False, "log_every_n_steps": 3, "num_sanity_val_steps": 1}
    trainer |= {"inference_mode": False, "callbacks": [{"class_path": "CSNP", "init_args": {"weight": 2}}]}
    others = {"seed_everything": 4, "monitor": "val/cs_argmax", "monitor_mode": "min", "pixel_size": 0.01}
    others |= {"optimizer": {"class_path": "SGD", "init_args": {"lr": 0.1}}}
    path = write_yaml(Path("all.yaml"), {"model": model, "data": data, "trainer": trainer} | others)
    ordseg("train", f"--config={path}", "--out=run")

    written, resumed = (
        options_of(Run("fit", [source])) for source in (f"--config={path}", "--ckpt_path=run/last.ckpt")
    )
    assert resumed == written
    for extra in (
        [],
        ["--config", tiny_config(write_folder(Path("same")), split=data["split"], pieces=data["pieces"])],
    ):
        ordseg("test", "--ckpt_path=run/best.ckpt", f"--out=test{len(extra)}", *extra, "--model.arch_kwargs={width: 2}")
        assert read_json(f"test{len(extra)}/metrics.json")["hd95"] == read_json("run/metrics.json")["hd95"] < 1


def test_each_option_of_the_trainer_is_stored_unless_it_is_the_machines(trained):
    checkpoint = torch.load(trained / "last.ckpt")
    stored = checkpoint["ordseg"]["config"]["trainer"]
    restored = stored_config(checkpoint, resuming=True, line=CommandLine.of([]))["trainer"]
    assert restored == {name: value for name, value in stored.items() if name not in OF_THE_MACHINE}


def test_an_optimizers_new_settings_win_unless_a_scheduler_would_undo_them(ordseg, config):
    ordseg("fit", "--config", config, "--out=run", "--optimizer=SGD", "--optimizer.lr=0.1")
    resume = ["fit", "--ckpt_path=run/last.ckpt", "--trainer.max_epochs=3"]
    ordseg(*resume, "--out=more", "--optimizer.lr=0.5", "--optimizer.weight_decay=0.2")
    assert [group(torch.load("more/last.ckpt"))[name] for name in ("initial_lr", "weight_decay")] == [0.5, 0.2]
    assert "default optimizer" in ordseg(*resume, "--model.lr=0.5", fails=True)
    assert "another optimizer or lr_scheduler" in ordseg(*resume, "--lr_scheduler=ConstantLR", fails=True)


def test_a_new_patience_wins(ordseg, config):
    ordseg("fit", "--config", config, "--out=run")
    stopping = ["--trainer.callbacks+=AnnealThenStop", "--trainer.callbacks.patience=7"]
    ordseg("fit", "--ckpt_path=run/last.ckpt", "--trainer.max_epochs=3", "--out=more", *stopping)
    assert [
        state["patience"] for state in torch.load("more/last.ckpt")["callbacks"].values() if "patience" in state
    ] == [7]


@pytest.mark.parametrize("option", ["--data.size=64", "--data.crop=16"])
def test_scoring_refuses_another_geometry(ordseg, trained, option):
    assert "that it was trained with" in ordseg("test", f"--ckpt_path={trained}/best.ckpt", option, fails=True)


def test_a_rate_in_a_config_is_refused_beside_another_optimizer(ordseg, config):
    overlay = write_yaml(Path("rate.yaml"), {"model": {"lr": 0.5}})
    assert "default optimizer" in ordseg("fit", "--config", config, "--config", overlay, "--optimizer=SGD", fails=True)
