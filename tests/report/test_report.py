import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import f1_score

from ordseg import ClassOrder
from ordseg.report.evaluation import Evaluation
from ordseg.report.page import render
from ordseg.report.pictures import agreement, panels
from ordseg.rules.rule_set import Rules
from ordseg.scores import surface_distances
from tests.helpers import GREYS, rings, save, write_yaml


def test_surface_distances_match_a_distance_transform():
    truth, predicted = rings(0), np.roll(rings(1), 5, axis=1)
    for label in range(3):
        a, b = ((m == label) & ~ndimage.binary_erosion(m == label, border_value=1) for m in (truth, predicted))
        apart = np.concatenate([ndimage.distance_transform_edt(~a)[b], ndimage.distance_transform_edt(~b)[a]])
        assert surface_distances(truth, predicted, 3)[:, label] == pytest.approx(
            [np.percentile(apart, 95), apart.mean()]
        )


def test_a_missed_class_costs_the_diagonal_and_an_absent_one_nothing():
    distances = surface_distances(rings(), rings().clip(max=1), 4)
    assert distances[:, 2] == pytest.approx([np.hypot(40, 56)] * 2)
    assert np.isnan(distances[:, 3]).all()


def test_agreement_is_red_green_and_blue():
    assert agreement(np.array([False, True, True]), np.array([True, False, True])).argmax(axis=1).tolist() == [0, 1, 2]


def test_shrinking_hides_no_forbidden_contact():
    labels = np.zeros((1500, 2000), dtype=np.uint8)
    labels[701, 903] = 2
    assert (panels(None, labels, labels, ClassOrder.chain(3))["forbidden contacts"][..., 0] == 255).any()


def test_the_page_stays_small_at_10000_images():
    evaluation = Evaluation(Rules.of_order(ClassOrder.chain(3)))
    measured = evaluation.measure("", rings(0), rings(1))
    for number in range(10_000):
        row = measured.row._replace(name=str(number), dice=(number * 7919 % 10_000) / 1e4)
        evaluation.add(measured._replace(row=row), lambda: (None, rings(0), rings(1)))
    assert evaluation.worst[0].name == "0"
    assert len(evaluation.pictures) <= 15
    assert len(render("many", evaluation, evaluation.scores())) < 200_000


@pytest.fixture
def evaluate(ordseg):
    names = ["007", "=1+1", "<img src=x onerror=alert(1)>"]
    for k, name in enumerate(names):
        save(Path(f"truth/{name}_mask.png"), GREYS[rings(k)])
        save(Path(f"other/{name}.tif"), rings(k + 5))
    write_yaml(Path("c.yaml"), {"data": {"classes": {"<script>": 0, "@ring": 128, "core": 255}, "ignore": 9}})
    return lambda *args, **options: ordseg("evaluate", "other", "truth", "--config=c.yaml", *args, **options)


def test_evaluate_scores_another_tools_indices(evaluate):
    scores = json.loads(evaluate("--indices", "--json"))
    true, guess = (np.ravel([rings(k + offset) for k in range(3)]) for offset in (0, 5))
    assert scores["dice"] == pytest.approx(f1_score(true, guess, average="macro"))
    assert json.loads(evaluate("--indices", "--json", "--pixel_size=0.5"))["hd95"] == pytest.approx(scores["hd95"] / 2)
    assert "undeclared label" in evaluate(fails=True)


def test_names_stay_text_in_the_page_and_the_table(evaluate):
    evaluate("--indices", "--out=result")
    page = Path("result/report.html").read_text()
    assert "<script>" not in page
    assert "<img src=x" not in page
    assert "&lt;img src=x" in page
    assert not re.search(r"https?:|//", re.sub(r"base64,[\w+/=]+", "", page))
    rows = list(csv.reader(Path("result/per_image.csv").read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows[1:]] == ["007.png", "<img src=x onerror=alert(1)>.png", "'=1+1.png"]


def test_a_prediction_may_not_decline_pixels(evaluate):
    save(Path("other/007.tif"), np.uint8([0, 9, 255])[rings()])
    assert "predicts the ignore value" in evaluate(fails=True)


def test_unclear_predicted_pixels_are_scored_too(evaluate):
    for path in Path("other").iterdir():
        save(path, GREYS[rings()])
    write_yaml(Path("c.yaml"), {"data": {"classes": {"a": 0, "b": [128, 255]}}})
    scores = []
    for grey in (0, 50):
        save(Path("other/007.tif"), np.where(np.indices((40, 56))[0] == 20, np.uint8(grey), GREYS[rings()]))
        scores.append(json.loads(evaluate("--json")))
    assert scores[0] == scores[1]


def test_void_outlines_hide_no_border():
    truth = rings(0, (120, 160))
    outlined = np.where(ndimage.morphological_gradient(truth, 5) > 0, 255, truth)
    one_wrong = truth.copy()
    one_wrong[0, 0] = 1
    assert surface_distances(outlined, one_wrong, 3)[0].tolist() == [0, 0, 0]
    thicker = ndimage.grey_dilation(truth, 11)
    assert (surface_distances(outlined, thicker, 3)[0] > 2).all()


def test_indices_of_tiny_objects_are_not_taken_for_background(ordseg):
    speck = np.pad(np.ones((2, 3), np.uint8), 20)
    save(Path("truth/a.png"), 255 * speck)
    save(Path("other/a.png"), speck)
    command = [
        "evaluate",
        "other",
        "truth",
        "--config",
        write_yaml(Path("c.yaml"), {"data": {"classes": {"a": 0, "b": 255}}}),
    ]
    assert "pass --indices" in ordseg(*command, fails=True)
    assert json.loads(ordseg(*command, "--indices", "--json"))["dice"] == 1


@pytest.mark.parametrize(
    ("predicted", "true", "own"),
    [
        (["eye1"], ["eye1", "eye1_left"], ["eye1"]),
        (["eye1_seg"], ["eye1", "eye1_seg"], ["eye1_seg"]),
        (["eye1_left", "eye2_left"], ["eye1", "eye1_left", "eye2", "eye2_left"], ["eye1_left", "eye2_left"]),
        (["eye1", "eye2"], ["eye1-manual1", "eye2-manual1", "eye3-manual1"], ["eye1-manual1", "eye2-manual1"]),
        (["eye1", "eye2"], ["eye1_left", "eye2"], None),
        (["eye1"], ["eye1_left", "eye1_right"], None),
    ],
)
def test_a_prediction_is_never_scored_against_another_images_mask(ordseg, predicted, true, own):
    for name in true:
        save(Path(f"truth/{name}.png"), rings(true.index(name)))
    for name, its_truth in zip(predicted, own or true, strict=False):
        save(Path(f"other/{name}.png"), rings(true.index(its_truth)))
    config = write_yaml(Path("c.yaml"), {"data": {"classes": ["a", "b", "c"]}})
    printed = ordseg("evaluate", "other", "truth", "--config", config, "--json", fails=own is None)
    assert "eye1.png: it has no mask" in printed if own is None else json.loads(printed)["dice"] == 1
