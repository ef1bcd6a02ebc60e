"""What is scored was never trained on, nor was its patient or its twin."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from lightning import Trainer
from PIL import Image

from ordseg import OrdinalSegmenter
from ordseg.data import FolderDataModule, SplitRule
from ordseg.errors import OrdsegError
from tests.helpers import CLASSES, GREYS, QUIET, photo, read_json, rings, save, tiny_config, write_folder

PEOPLE = ["anna", "bo", "cem", "dara", "eli", "finn"]


def write_named(names, root=Path("data"), first_seed=0):
    for seed, name in enumerate(names, start=first_seed):
        save(root / f"images/{name}.png", photo(rings(seed), seed))
        save(root / f"masks/{name}.png", GREYS[rings(seed)])
    return root


def split_of(root=Path("data"), **options):
    data = FolderDataModule(root, CLASSES, size=32, **options)
    data.setup("fit")
    return {name: split for split, names in data.file_lists().items() for name in names}


def divided(splits, owners):
    held = defaultdict(set)
    for name, owner in owners.items():
        held[owner].add(splits[name])
    return [owner for owner, its_splits in held.items() if len(its_splits) > 1]


def scored_names(folder):
    return {
        line.split(",")[0].removesuffix(".png") for line in Path(folder, "per_image.csv").read_text().splitlines()[1:]
    }


@pytest.mark.parametrize(
    "pattern",
    [
        "patient{n:02}_slice{k:02}",
        "{name}/{k}",
        "{name}/IMG_{n}{k}",
        "slice{k}_Subject-{n}",
        "day{k}/case_{n:03}",
        "{n:03}_{k}",
        "2024/{name} ({k})",
        "Image_{n:02}{letter}",
        "frame_{k}_{name}",
        "{side}_{n:03}_{k}",
        "2024030{k}_P{n:02}",
        "{side}/M{n:02}_{k}",
        "P{n:0{k}}_cell{k}",
        "{name}/cell{k}{n}",
        "{side}{k}_P{n:03}",
    ],
)
def test_an_identifier_in_the_names_is_the_group(ordseg, pattern):
    owners = {
        pattern.format(n=n, name=name, k=k, letter="LRXY"[k], side=("left", "right")[k % 2]): n
        for n, name in enumerate(PEOPLE)
        for k in range(4)
    }
    write_named(owners)
    assert divided(split_of(), owners) == []
    assert "in 6 groups by their names" in ordseg("inspect", "data")
    assert divided(split_of(group_by="given"), owners)


@pytest.mark.parametrize("pattern", ["img_{k:03}", "d{half}_{k:03}", "{hash}", "patient{k}", "frame_{k}"])
def test_names_without_a_shared_identifier_make_no_groups(pattern):
    write_named(pattern.format(k=k, half=k % 2, hash=f"{k * 2654435761 % 2**32:08x}") for k in range(20))
    assert split_of() == split_of(group_by="given")


def test_a_few_shared_beginnings_may_be_patients_or_diagnoses_and_so_are_asked_about(ordseg):
    owners = {f"{kind}/cell{k}": kind for kind in ("benign", "malignant", "normal") for k in range(5)}
    write_named(owners)
    assert "set group_by to `name`" in ordseg("inspect", "data", fails=True)
    with pytest.raises(OrdsegError, match="benign, malignant, normal"):
        split_of()
    assert divided(split_of(group_by="name"), owners) == []
    ordseg("inspect", "data", "--group_by=given", "--write-config=c.yaml")
    assert 'group_by: "given"' in Path("c.yaml").read_text()


def write_index(header, cells):
    write_named(f"{k:03}" for k in range(24))
    Path("data/index.csv").write_text(f"stem,{header}\n" + "".join(f"{k:03},{cells(k)}\n" for k in range(24)))
    return {f"{k:03}": k // 4 for k in range(24)}


@pytest.mark.parametrize(
    "column", ["Patient ID", "case", "subject id", "video_id", "PatientName", "MRN", "Subject-No."]
)
def test_a_column_named_like_a_patient_is_the_group(column):
    owners = write_index(f"sex,{column}", lambda k: f"{k % 2},P{k // 4}")
    assert divided(split_of(), owners) == []


def test_of_several_such_columns_the_one_that_holds_the_others_is_the_group():
    owners = write_index("video,patient", lambda k: f"{k // 2},{k // 4}")
    assert divided(split_of(), owners) == []
    write_index("video,patient", lambda k: f"{k % 6},{k // 4}")
    with pytest.raises(OrdsegError, match="could each be the group"):
        split_of()


def test_a_column_that_could_be_the_group_is_never_passed_over_in_silence(ordseg):
    owners = write_index("Record ID", lambda k: k // 4)
    assert "'record id' could hold patients" in ordseg("inspect", "data", fails=True)
    assert divided(split_of(group_by="Record ID"), owners) == []
    write_index("Kennung", lambda k: k // 4)
    assert "kennung are no groups" in ordseg("inspect", "data")


def test_merged_cells_are_an_error_that_names_the_empty_ones():
    write_index("group", lambda k: "" if k % 4 else f"P{k}")
    with pytest.raises(OrdsegError, match="'group' is empty for 001, 002, 003, 005"):
        split_of()


@pytest.mark.parametrize(
    "other", ["test1/", "testA/", "test_external/", "holdout/", "Held-Out/", "eval/", "testA_", "02_cells_test/"]
)
def test_a_held_out_folder_beside_train_is_the_test_set(other):
    write_named([f"{folder}{k}" for folder in (f"1_train{other[-1]}", other) for k in range(8)])
    splits = split_of()
    assert {name for name in splits if splits[name] == "test"} == {f"{other}{k}" for k in range(8)}


def test_nothing_else_beside_train_is_trained_on_unless_the_index_says_so(ordseg):
    names = [f"{folder}{k}" for folder in ("train/", "hospital_b/", "") for k in range(6)]
    write_named(names)
    assert set(split_of()) == set(names[:6])
    assert "12 images beside the train folder are not used: hospital_b" in ordseg("inspect", "data")
    Path("data/index.csv").write_text("stem,split\n" + "".join(f"{name},train\n" for name in names))
    assert set(split_of()) == set(names)


COPIES = {
    "jpeg": lambda picture: picture,
    "mirrored": lambda picture: picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "turned": lambda picture: picture.transpose(Image.Transpose.ROTATE_90),
    "enlarged": lambda picture: picture.resize((112, 80), Image.Resampling.NEAREST),
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_copies_of_an_image_stay_together_and_others_do_not(copy):
    write_named(f"{k:03}" for k in range(20))
    for k in range(20):
        save(Path(f"data/images/{k + 100}.jpg"), copy(Image.open(f"data/images/{k:03}.png")), quality=80)
        save(Path(f"data/masks/{k + 100}.png"), copy(Image.open(f"data/masks/{k:03}.png")))
    splits = split_of()
    assert divided(splits, {name: int(name) % 100 for name in splits}) == []
    assert list(splits.values()).count("test") == 8


def test_images_that_all_look_alike_are_no_twins():
    assert list(split_of(write_folder(Path("data"), 20, lambda k: rings(0))).values()).count("test") == 4


def test_a_copy_of_a_given_test_image_is_not_trained_on():
    write_named([f"train/{k}" for k in range(10)] + ["test/a", "test/b"])
    save(Path("data/images/train/copy.jpg"), Image.open("data/images/test/a.png"))
    shutil.copy("data/masks/test/a.png", "data/masks/train/copy.png")
    splits = split_of()
    assert splits["test/a"] == "test"
    assert "train/copy" not in splits


@pytest.fixture
def grown(folder):
    """The data of the ``trained`` run with as much again, in two folders."""
    for kind in ("images", "masks"):
        shutil.copytree(folder / kind, f"data/{kind}/old")
    return write_named([f"new/{k}" for k in range(15, 40)], first_seed=15)


def trained_on(run):
    return {f"old/{name}" for name in read_json(run / "splits.json")["train"]}


def test_fine_tuning_never_scores_what_the_first_run_was_trained_on(ordseg, trained, grown):
    ordseg("train", "--config", tiny_config(grown), f"--model.init_from={trained}/best.ckpt", "--out=run")
    splits = read_json("run/splits.json")
    assert not trained_on(trained) & {*splits["val"], *splits["test"], *scored_names("run")}
    assert len(splits["train"]) > 20


def test_nor_does_a_module_that_is_loaded_in_python(trained, grown):
    module, data = OrdinalSegmenter.load_from_checkpoint(trained / "best.ckpt"), FolderDataModule(grown, CLASSES)
    Trainer(accelerator="cpu", **QUIET).test(module, data, verbose=False)
    assert not trained_on(trained) & set(data.file_lists()["test"])


def test_a_checkpoint_remembers_the_fits_before_its_own(ordseg, trained, folder):
    other = write_named(map(str, range(12)), Path("other"), first_seed=50)
    ordseg("fit", "--config", tiny_config(other), f"--model.init_from={trained}/best.ckpt", "--out=run")
    ordseg("test", "--ckpt_path=run/best.ckpt", f"--data.root={folder}", "--out=back")
    assert scored_names("back") == {f"{k:03}" for k in range(15)} - set(read_json(trained / "splits.json")["train"])


def test_another_laboratory_is_scored_whole_unless_it_has_a_split_of_its_own(ordseg, trained):
    names = [f"{kind}_{k}" for kind in "abc" for k in range(10)]
    test = ["test", f"--ckpt_path={trained}/best.ckpt", f"--data.root={write_named(names, first_seed=50)}"]
    ordseg(*test, "--out=whole")
    assert scored_names("whole") == set(names)
    Path("data/index.csv").write_text("stem,split\n" + "".join(f"{name},{'test' * (name < 'b')}\n" for name in names))
    ordseg(*test, "--out=part")
    assert scored_names("part") == set(names[:10])


def test_predictions_among_the_masks_are_trained_on_but_never_scored(ordseg, trained):
    write_named(map(str, range(8)))
    for k in range(8, 30):
        save(Path(f"new/{k}.png"), photo(rings(k), k))
    ordseg("predict", f"--ckpt_path={trained}/best.ckpt", "--images=new", "--out=data/masks")
    shutil.copytree("new", "data/images", dirs_exist_ok=True)
    assert "22 masks are ordseg's own predictions" in ordseg("inspect", "data")
    assert {split for name, split in split_of().items() if int(name) >= 8} == {"train"}
    assert "test" in {
        split for name, split in split_of(split=SplitRule(score_predictions=True)).items() if int(name) >= 8
    }

    evaluate = ["evaluate", "data/masks", "data/masks", "--config", tiny_config(Path("data")), "--json"]
    assert "22 of the true masks are ordseg's own predictions" in ordseg(*evaluate, fails=True)
    assert json.loads(ordseg(*evaluate, "--score_predictions"))["dice"] == 1


def test_a_class_that_is_absent_from_train_gets_a_note(ordseg, caplog):
    write_folder(Path("data/train"), 8, lambda k: rings(k).clip(max=1))
    write_folder(Path("data/test"), 2, lambda k: rings(k + 20))
    assert "no training mask holds" in ordseg("inspect", "data")
    ordseg("fit", "--config", tiny_config(Path("data")))
    assert "no training mask holds core" in caplog.text


def test_a_few_second_visits_are_enough_for_groups():
    owners = {f"patient{k % 40:03}_visit{k // 40}": k % 40 for k in range(42)}
    write_named(owners)
    assert all(divided(split_of(split=SplitRule(seed=seed)), owners) == [] for seed in range(6))


def test_a_given_split_that_divides_the_patients_of_the_names_gets_a_note(ordseg):
    write_named(f"{split}/patient{n}_slice{k}" for k, split in enumerate(["train", "val", "test"]) for n in range(2))
    assert "group patient0 is divided between test and train and val" in ordseg("inspect", "data")


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_checkpoint_knows_its_images_when_they_have_all_been_saved_again(ordseg, trained, folder, copy):
    for k in range(15):
        save(Path(f"data/images/new{14 - k}.jpg"), copy(Image.open(folder / f"images/{k:03}.png")), quality=90)
        save(Path(f"data/masks/new{14 - k}.png"), copy(Image.open(folder / f"masks/{k:03}.png")))
    ordseg("test", f"--ckpt_path={trained}/best.ckpt", "--data.root=data", "--out=again")
    assert scored_names("again") == {f"new{14 - int(name)}" for name in read_json(trained / "splits.json")["test"]}


def test_a_held_out_folder_needs_no_train_folder_beside_it():
    write_named([*map(str, range(8)), *(f"holdout/{k}" for k in range(5))])
    assert {name for name, split in split_of().items() if split == "test"} == {f"holdout/{k}" for k in range(5)}


def test_a_few_stray_names_make_no_groups():
    write_named([*(f"IMG_{k}" for k in range(20)), "retake", "blurry", "overview"])
    assert split_of() == split_of(group_by="given")


def test_an_identifier_is_the_same_however_it_is_typed():
    owners = write_index("patient", lambda k: ("P0{}", "p0{} ", "P{}", "P 0{}")[k % 4].format(k // 4))
    assert divided(split_of(), owners) == []


def test_a_checkpoint_knows_its_patients(ordseg):
    first = write_named([f"P{n}_{k}" for n in range(10) for k in range(2)], Path("first"))
    ordseg("fit", "--config", tiny_config(first), "--out=run")
    trained = {name.split("_")[0] for name in read_json("run/splits.json")["train"]}
    later = write_named([f"P{n}_{k}" for n in range(10) for k in (2, 3)], Path("later"), first_seed=50)

    ordseg("fit", "--config", tiny_config(later), "--model.init_from=run/best.ckpt", "--out=tuned")
    assert trained <= {name.split("_")[0] for name in read_json("tuned/splits.json")["train"]}
    ordseg("test", "--ckpt_path=run/best.ckpt", "--data.root=later", "--out=alone")
    assert "if those are the same patients here" in Path("alone/report.html").read_text()

    for kind in ("images", "masks"):
        shutil.copy(first / kind / "P0_0.png", later / kind)
    ordseg("test", "--ckpt_path=run/best.ckpt", "--data.root=later", "--out=beside")
    assert {name.split("_")[0] for name in scored_names("beside")} == {f"P{n}" for n in range(10)} - trained


def test_controls_stay_together_as_well_as_cases():
    owners = {f"{kind}{n}_{k}": (kind, n) for kind in ("case", "control") for n in range(4) for k in range(3)}
    write_named(owners)
    assert divided(split_of(), owners) == []
