import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

from ordseg.experiments.studies.jobs import read_study
from tests.helpers import read_json, rings, write_folder, write_yaml

STUDY = ["study", "--config=study.yaml", "--out=out"]


def write_study(config, **study):
    return write_yaml(Path("study.yaml"), {"data_sets": {"rings": {"config": str(config)}}} | study)


def test_a_study_runs_resumes_and_outlives_a_failure(ordseg, config, tmp_path):
    other = write_folder(tmp_path / "other", 2, lambda k: rings(k, (50, 44)))
    shifted = {"data": {"root": str(other), "split": {"test": 1}}}
    data_sets = {"rings": {"config": str(config), "test_sets": {"other": shifted}}}
    methods = {"broken": {"config": {"model": {"arch": "vnet"}}}, "CSNP": {"regularizers": ["CSNP"]}}
    write_study(config, data_sets=data_sets, methods=methods, weights=[1], folds=2)
    assert "Running 3" in ordseg(*STUDY, "--index", 3)
    assert "2 runs failed" in ordseg(*STUDY, fails=True)
    assert ordseg(*STUDY, "--list").count("done") == 2
    assert "rings on other" in Path("out/tables.md").read_text()

    jobs = read_study(Path("study.yaml"))
    first, second = (read_json(job.folder(Path("out")) / "splits.json") for job in jobs[2:])
    assert first["test"] == second["test"]
    assert not set(first["val"]) & set(second["val"])
    assert "weight/csnp" in read_json(jobs[2].folder(Path("out")) / "history.json")[-1]
    assert {path.name for path in Path("out/plots").iterdir()} == {"1-rings-weight.png", "1-rings-predictions.png"}

    write_study(config, data_sets=data_sets, methods=methods, weights=[1], folds=2, config_={})
    assert "config_" in ordseg(*STUDY, "--list", fails=True)
    write_yaml(
        Path("study.yaml"),
        {"data_sets": data_sets, "methods": methods, "weights": [1], "folds": 2, "config": {"model": {"lr": 1}}},
    )
    assert "done" not in ordseg(*STUDY, "--list")


def test_the_weight_is_chosen_on_validation_and_bold_follows_the_t_test(ordseg, config):
    methods = {"CE": {}, "O2_&": {"regularizers": ["O2"]}}
    path = write_study(config, methods=methods, weights=[1, 10], seeds=[0, 1, 2], fractions=[1, 0.5])
    validation = {None: 0.5, 1: 0.8, 10: 0.7}
    test = {None: [0.70, 0.75, 0.80], 1: [0.72, 0.78, 0.82], 10: [0.99, 0.99, 0.99]}
    for job in read_study(path):
        dice, folder = test[job.weight][int(job.repeat[-1])], job.folder(Path("out"))
        folder.mkdir(parents=True)
        scores = dict.fromkeys(["dice", "dice_argmax", "cs", "cs_argmax", "up"], dice)
        (folder / "metrics.json").write_text(json.dumps(scores))
        (folder / "validation.json").write_text(json.dumps({"dice": validation[job.weight]}))
        np.savez(folder / "examples.npz")

    printed = ordseg(*STUDY)
    assert "Running" not in printed
    assert "| rings | 75.00 ± 4.08 | **77.33 ± 4.11** |" in printed.split("## Contact surface")[0]
    assert "| rings | 75.00 ± 4.08 | 77.33 ± 4.11 |" in printed.split("## Contact surface")[1]
    assert r"O2\_\&" in Path("out/tables.tex").read_text()
    row = list(csv.DictReader(Path("out/tables.csv").read_text("utf-8-sig").splitlines()))[1]
    assert (row["weight"], float(row["p"])) == (
        "1",
        pytest.approx(ttest_rel(test[1], test[None], alternative="greater").pvalue),
    )
    assert Path("out/plots/1-rings-fraction.png").exists()


def test_the_baseline_loses_the_regularizers_of_the_base_config():
    base = {"trainer": {"callbacks": [{"class_path": "ordseg.callbacks.CSNP"}, "EarlyStopping"]}}
    path = write_yaml(Path("study.yaml"), {"data_sets": {"a": {"config": base}}, "methods": {"CE": {}}})
    assert read_study(path)[0].configs[0] == {"trainer": {"callbacks": ["EarlyStopping"]}}
