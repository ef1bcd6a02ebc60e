"""The rules that ``inspect`` finds, and those that a config may state."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from ordseg import ClassOrder
from ordseg.cli.config_classes import rules_in_config
from ordseg.data import FolderDataModule
from ordseg.decoding import decode
from ordseg.errors import OrdsegError
from ordseg.experiments.run import Run
from ordseg.rules.declared import DeclaredRules
from ordseg.rules.learning import MaskEvidence, learn_rules
from ordseg.scores import count_contacts, count_labels
from tests.helpers import CLASSES, layers, occluded, rings, softened, write_folder

INDICES = np.arange(8, dtype=np.uint8)
SIX = [f"class_{label}" for label in (0, 1, 2, 3, 4, 0)]


@pytest.fixture
def findings(ordseg):
    """What ``inspect`` finds in 24 masks. Its config must give training the very same rules and plan."""

    def inspect(draw, values=INDICES):
        write_folder(Path("set"), 24, draw, values)
        found = json.loads(ordseg("inspect", "set", "--json", "--write-config=set.yaml"))
        written = yaml.safe_load(Path("set.yaml").read_text())["data"]
        assert {key: written[key] for key in found["rules"]} == found["rules"]
        keys = {key: written[key] for key in ("root", "classes", "edges", "ignore") if key in written}
        configured, bare = Run("fit", ["--config=set.yaml"]).datamodule, FolderDataModule(**keys)
        for data in (configured, bare):
            data.setup("test")
        ours, theirs = configured.spec.rules, bare.spec.rules
        assert (ours.stack, ours.free, ours.pieces) == (theirs.stack, theirs.free, theirs.pieces)
        np.testing.assert_array_equal(ours.forbidden(2), theirs.forbidden(2))
        return found

    return inspect


def test_a_stack_with_one_background_is_found_top_first(findings, ordseg):
    found = findings(lambda seed: np.uint8([0, 4, 3, 2, 1])[layers(seed)])
    assert found["rules"]["stack"] == ["class_0", "class_4", "class_3", "class_2", "class_1", "class_0"]
    assert [each["name"] for each in found["classes"]] == found["rules"]["stack"][:-1]
    assert found["rules"]["may_vanish"] == ["class_3"]
    assert found["rules"]["max_step"] == {"horizontal": 2}
    assert "each column passes through class_0, class_4, class_3" in ordseg("inspect", "set")


def test_a_stack_may_run_from_left_to_right(findings):
    found = findings(lambda seed: np.ascontiguousarray(layers(seed).T))
    assert (found["rules"]["stack"], found["rules"]["stack_axis"]) == (SIX, "horizontal")
    assert not found["augment"]["horizontal_flip"]


def test_fluid_is_free_and_slips_of_the_pen_are_tolerated(findings):
    def sloppy(seed):
        labels = layers(seed, fluid=True)
        labels[3, 10 + seed], labels[:, 0] = 3, 0
        return labels

    rules = findings(sloppy)["rules"]
    assert (rules["stack"], rules["free"], rules["may_vanish"]) == (SIX, ["class_5"], ["class_2"])


@pytest.mark.parametrize(("covers", "stack"), [(2, SIX), (None, [*SIX[:3], "class_5", *SIX[3:]])])
def test_a_class_with_one_place_is_a_layer_unless_it_displaces_its_neighbours(findings, covers, stack):
    def draw(seed):
        labels = layers(3 * seed + 1)
        lens = (labels == covers) | ((labels == 3) & (np.roll(labels, 3, axis=0) == 2))
        return np.where(lens & (np.abs(np.arange(140) - 70) < seed), 5, labels)

    assert findings(draw)["rules"]["stack"] == stack


def with_frame(labels):
    labels[:5] = labels[-12:] = 255


def with_outlines(labels):
    labels[1:][labels[1:] != labels[:-1]] = 255


def with_shadows(labels):
    labels[10:-10, 30:50] = 255


@pytest.mark.parametrize("hide", [with_frame, with_outlines, with_shadows])
def test_ignored_pixels_change_no_rule(findings, hide):
    def draw(seed):
        hide(labels := layers(seed))
        return labels

    found = findings(draw, np.arange(256, dtype=np.uint8))
    assert found["rules"]["stack"] == SIX
    assert np.max(found["rules"]["max_step"]["horizontal"]) <= 3
    assert [name for name in found["rules"]["may_vanish"] if name != 5] == ["class_2"]
    assert found["allow"] == [["class_0", "class_4"], ["class_1", "class_3"]]


def test_layers_that_stop_short_keep_their_cliffs(findings):
    def draw(seed):
        return layers(seed) * (np.arange(140) >= 20 * (seed % 8 == 0))

    assert findings(draw)["rules"]["max_step"] == {}
    with_speck = draw(0)
    with_speck[3, 100] = 2
    rules = rules_in_config(yaml.safe_load(Path("set.yaml").read_text()))[0]
    np.testing.assert_array_equal(decode(softened(with_speck, 5, blur=0), rules).labels, draw(0))


def test_a_class_may_repeat_and_a_stack_that_reads_both_ways_stays_upright(findings):
    found = findings(lambda seed: np.uint8([0, 1, 0, 0, 1])[layers(3 * seed + 1)])
    assert found["rules"]["stack"] == ["class_0", "class_1", "class_0", "class_1", "class_0"]
    assert found["augment"]["rotation"] == 10


def almond(seed):
    """An eye, cropped so tightly that its outermost layer spans every column."""
    rows, columns = np.indices((40, 120)) - np.random.default_rng(seed).uniform([18, 55], [22, 65])[:, None, None]
    return np.uint8(np.hypot(rows / 16, columns / 80) < 1) + np.uint8(np.hypot(rows, columns) < 11)


def heart(seed):
    labels = np.pad(rings(seed, (48, 56)) + np.uint8(1), [(0, 0), (20, 0)], constant_values=1)
    rows, columns = np.indices(labels.shape)
    beside = np.hypot(rows - 24, columns - np.nonzero(labels > 1)[1].min()) < 12
    return np.where(labels > 1, labels, np.uint8(beside))


@pytest.mark.parametrize("draw", [rings, occluded, almond, heart])
def test_nested_shapes_are_never_called_stacked(findings, draw):
    assert "stack" not in findings(draw)["rules"]


def test_classes_on_different_branches_that_never_touch_are_kept_apart():
    names = ["background", "right", "wall", "left"]
    data = FolderDataModule(write_folder(Path("set"), 24, heart, INDICES), names, [names[:2], names[::2], names[2:]])
    data.setup("test")
    assert data.order.named(data.spec.rules.forbidden_along(-1)) == [("background", "left"), ("right", "left")]


def test_a_contact_that_is_real_along_one_axis_stays_forbidden_along_the_other(findings):
    found = findings(occluded)
    assert found["allow"] == [["class_0", "class_2"]]
    assert found["rules"]["forbid"] == {"horizontal": [["class_0", "class_2"]]}


def test_pieces_are_learnt_despite_specks_and_not_for_many_objects(findings):
    def two_cells(seed):
        labels = np.hstack([rings(seed), rings(seed + 50)])
        labels[0, 5] = seed % 4 == 0
        labels[:, ::4] = labels[:, ::4].clip(max=1)  # This cuts each core into several.
        return labels

    assert findings(two_cells)["rules"]["pieces"] == {"class_1": 2}


def test_a_stack_is_shrunk_along_its_layers_and_never_cropped_across_them(findings):
    def fine(seed):
        return np.pad(layers(seed, (90, 900)), [(150, 200), (0, 0)])

    found = findings(fine)
    height, width = found["size"]
    assert height / 440 > width / 900 or found["crop"]
    assert found["crop"] is None or found["crop"][0] == height


def test_a_declared_stack_is_completed_from_the_masks_and_an_empty_one_is_none():
    root, names = write_folder(Path("set"), 15, layers, INDICES), list("abcde")
    declared, none = (FolderDataModule(root, names, stack=stack) for stack in (list("abcdea"), []))
    for data in (declared, none):
        data.setup("test")
    assert (declared.spec.rules.stack.may_vanish, declared.spec.rules.stack.axis) == ((2,), -2)
    assert declared.spec.observed_order.allowed == ((0, 4), (1, 3))  # So automatic weights spare these.
    assert none.spec.rules.stack is None
    with pytest.raises(OrdsegError, match=r"only 0% of the training masks' columns.*reverse it"):
        FolderDataModule(root, names, stack=list("aedcba")).setup("test")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"stack": ["background", "ring"]}, "core must be in either `stack` or `free`"),
        ({"stack": ["background", "ring", "ring", "core"]}, "another class than the one before"),
        ({"stack": ["background", "rind", "core"]}, "unknown class 'rind'"),
        ({"stack": list(CLASSES), "may_vanish": [3]}, "neither a class in `stack` nor a place"),
        ({"stack": list(CLASSES), "max_step": {"sideways": 2}}, "choose from depth, vertical, horizontal"),
        ({"stack": list(CLASSES), "pieces": {"core": 1}}, "only a free class can have both"),
        ({"stack": list(CLASSES), "max_step": [1, 2, 3]}, "one for each of the stack's 2 surfaces"),
        ({"stack": list(CLASSES), "may_vanish": ["ring"], "forbid": [["background", "core"]]}, "lets them touch"),
        ({"stack": list(CLASSES), "max_step": {"vertical": 1}}, "the stack's own axis"),
        ({"max_step": 2}, "declare that too"),
        ({"pieces": {"core": 0}}, "at least 1"),
        ({"pieces": {"background": 1}}, "covers every class"),
        ({"forbid": [["ring", "core"]]}, "side by side"),
        ({"edges": [], "forbid": [["ring", "core"], ["core", "background"]]}, "no chain of permitted contacts"),
    ],
)
def test_rules_that_cannot_hold_are_refused_before_any_file_is_read(keys, message):
    with pytest.raises(OrdsegError, match=message):
        FolderDataModule("nowhere", CLASSES, **keys)


@pytest.mark.parametrize(
    ("name", "stack"),
    [("muscle-us", [0, 1, 0, 1, 0]), ("f3-seismic", range(10)), ("wbc", []), ("axon-sem", []), ("camvid", [])],
)
def test_real_sets(ordseg, real_data, name, stack):
    found = json.loads(ordseg("inspect", real_data(name), "--json"))
    assert found["rules"].get("stack", []) == [found["classes"][label]["name"] for label in stack]


def test_a_heart_in_thick_slices_is_no_stack_and_is_closed_within_slices_alone():
    def volume(seed):
        """The heart shifts from slice to slice, and its wall is open towards the first and the last."""
        slices = [np.roll(np.pad(heart(seed), 30), 6 * number, axis=1) for number in range(3)]
        return np.stack([0 * slices[0], *slices, 0 * slices[0]])

    masks, order = [volume(seed) for seed in range(10)], ClassOrder.from_edges(4, [(0, 1), (0, 2), (2, 3)])
    contacts = sum(count_contacts(mask, 4) for mask in masks)
    evidence = MaskEvidence(contacts, np.array([count_labels(mask, 4) for mask in masks]), lambda: masks)
    rules = learn_rules(DeclaredRules(order), evidence).rules
    assert rules.stack is None
    assert [(0, 3) in rules.forbidden_along(axis) for axis in (-3, -2, -1)] == [False, True, True]
