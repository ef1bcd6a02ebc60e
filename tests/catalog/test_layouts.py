"""Data sets as they are published. What inspect finds, its config must find again."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from ordseg.data import FolderDataModule
from tests.helpers import GREYS, photo, rings, save

COUNT = 6
PIXELS = np.bincount(np.ravel([rings(k) for k in range(COUNT)])).tolist()
BINARY = [PIXELS[0], PIXELS[1] + PIXELS[2]]
VOC = np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0], [224, 224, 192]])
CONTENTS = {
    "photo": lambda k: photo(rings(k), k),
    "grey": lambda k: photo(rings(k), k)[..., 0],
    "all": lambda k: GREYS[rings(k)],
    "ids": rings,
    "cell": lambda k: rings(k) > 0,
    "cell again": lambda k: np.roll(rings(k) > 0, 2, axis=1),
    "left half": lambda k: (rings(k) > 0) & (np.arange(56) < 28),
    "right half": lambda k: (rings(k) > 0) & (np.arange(56) >= 28),
    "core": lambda k: rings(k) > 1,
    "view": lambda k: np.pad(np.ones((38, 54), bool), 1),
    "voc": lambda k: VOC[rings(k)],
}


def write(root, files, numbers=range(COUNT)):
    """``files`` has each content by its path, in which # is the image's number, and @ its split."""
    for path, content in files.items():
        for k in numbers:
            split = "test" if k == COUNT - 1 else "training"
            save(root / path.replace("#", str(k + 1)).replace("@", split), CONTENTS[content](k))
    return root


@pytest.fixture
def inspect(ordseg):
    """Also checks that a DataModule reads the same, with the written patterns and without them."""

    def run(root, *options):
        Path("found.yaml").unlink(missing_ok=True)
        found = json.loads(ordseg("inspect", root, "--json", "--write-config=found.yaml", *options))
        found["pixels"] = [each["pixels"] for each in found["classes"]]
        written = yaml.safe_load(Path("found.yaml").read_text())["data"]
        guessed = {key: value for key, value in written.items() if key not in found["files"]}
        lists = []
        for arguments in (written,) if options else (written, guessed):
            data = FolderDataModule(**arguments, cache_gb=0)
            data.setup()
            assert sum(record.counts.class_pixels for record in data.scan.labelled).tolist() == found["pixels"]
            lists.append(data.file_lists())
        assert lists[0] == lists[-1]
        return found | {"lists": lists[0]}

    return run


@pytest.mark.parametrize(
    ("files", "masks"),
    [
        ({"images/#.png": "photo", "drawn/#.png": "all"}, "drawn/{case}.png"),
        ({"images/#.png": "photo", "@_masks/#.png": "all"}, "{split}_masks/{case}.png"),
        ({"T1-2_@_Input/#.jpg": "photo", "T1_@_GroundTruth/#_seg.png": "all"}, "T1_{split}_GroundTruth/{case}_seg.png"),
        ({"images/seg_1/#.png": "photo", "masks/seg_1/#.png": "all"}, "masks/{case}.png"),
        ({"#/images/#.png": "photo", "#/masks/#.png": "all"}, None),
        ({"images/#.png": "photo", "soft_prob/#.png": "ids"}, "soft_prob/{case}.png"),
        ({"img_dir/#.jpg": "photo", "ann_dir/#.png": "ids"}, "ann_dir/{case}.png"),
        ({"p#/image.png": "photo", "p#/mask.png": "all"}, "{case}/mask.png"),
        ({"p#/images/scan.png": "photo", "p#/masks/drawn.png": "all"}, "{case}/masks/drawn.png"),
        ({"eye#.png": "photo", "eye#_anno.bmp": "all"}, "{case}_anno.bmp"),
        ({"@/images/#_@.tif": "photo", "@/1st_manual/#_manual1.gif": "all"}, "{folder}/1st_manual/{case}_manual1.gif"),
        ({"@_images/#.png": "photo", "@_masks/#.png": "all"}, "{split}_masks/{case}.png"),
        ({"images/@/#.png": "photo", "masks/#.png": "all"}, "masks/{case}.png"),
        ({"Task1_Input/I_#.jpg": "photo", "Task1_GroundTruth/I_#_segmentation.png": "all"}, None),
        ({"sub-#/micr/sub-#_SEM.png": "photo", "derivatives/labels/sub-#/micr/sub-#_SEM_seg.png": "all"}, None),
        ({"images/#.png": "photo", "masks/#.png": "all", "overlays/#.png": "photo"}, "masks/{case}.png"),
        (
            {"images/#.png": "photo", "gt/#/#_cell.png": "cell", "gt/#/#_core.png": "core"},
            "gt/{case}/{case}_{class}.png",
        ),
        ({"images/@/#.png": "photo", "masks/@/cell/#.png": "cell", "masks/@/core/#.png": "core"}, None),
        ({"images/#.png": "photo", "masks/cell/#_cell.png": "cell", "masks/core/#_core.png": "core"}, None),
        ({"images/#.png": "photo", "masks/#_outer_wall.png": "cell", "masks/#_core.png": "core"}, None),
        (
            {
                "images/#.png": "photo",
                "m/#-cell-0.png": "left half",
                "m/#-cell-1.png": "right half",
                "m/#-core-0.png": "core",
            },
            "m/{case}-{class}-*.png",
        ),
        ({"imagesTr/c#_0000.png": "grey", "imagesTr/c#_0001.png": "grey", "labelsTr/c#.png": "ids"}, None),
        ({"a {b} [c]/images/#.png": "photo", "a {b} [c]/m{x}/#.png": "all"}, "{folder}/m{{x}}/{case}.png"),
    ],
)
def test_a_layout_is_found(inspect, tmp_path, files, masks):
    found = inspect(write(tmp_path / "data", files))
    assert found["pixels"] == PIXELS
    assert masks in (None, found["files"]["masks"])
    if any("@" in path for path in files):
        assert [str(COUNT) in name for name in found["lists"]["test"]] == [True]


@pytest.mark.parametrize(
    ("files", "named", "choice", "pixels"),
    [
        ({"manual/#.png": "cell", "mask/#.png": "view"}, "manual/{case}.png", "manual", BINARY),
        (
            {"masks/#_vessel.png": "core", "masks/#_field.png": "view"},
            "_field",
            "masks/{case}_vessel",
            [PIXELS[0] + PIXELS[1], PIXELS[2]],
        ),
        ({"masks/#_mask_1.png": "cell", "masks/#_mask_2.png": "core"}, "_mask_2", "masks/{case}_mask_1", BINARY),
        ({"masks/#.png": "all", "gt/drawing0#.png": "all"}, "could be the truth too", "masks", PIXELS),
        ({"masks/#.png": "all", "masks_v2/#.png": "all"}, "masks_v2/{case}.png", "masks", PIXELS),
        ({"masks/#_ah.png": "cell", "masks/#_vk.png": "cell again"}, "masks/{case}_vk.png", "masks/{case}_ah", BINARY),
        ({"masks/#_expert1.png": "cell", "masks/#_expert2.png": "core"}, "expert2", "masks/{case}_expert1", BINARY),
        ({"masks/#_cell.png": "cell", "masks/#_both.png": "all"}, "_both", "masks/{case}_both.png", PIXELS),
        ({"cell/#.png": "cell", "core/#.png": "core"}, '"{class}/{case}.png"', "{class}/{case}.png", PIXELS),
        ({"masks/#.png": "left half", "masks/#_b.png": "right half"}, "_b.png", "masks/{case}*.png", BINARY),
    ],
)
def test_a_second_candidate_is_named_and_can_be_chosen(ordseg, inspect, tmp_path, files, named, choice, pixels):
    root = write(tmp_path / "data", files | {"images/#.png": "photo"})
    for command in (["inspect", root], ["fit", "--data.root", root, "--data.classes=[a, b]"]):
        error = ordseg(*command, fails=True)
        assert named in error
        assert "`masks`" in error
    assert inspect(root, "--masks", choice)["pixels"] == pixels


def test_one_annotator_is_chosen_where_images_and_masks_share_a_folder(ordseg, inspect, tmp_path):
    root = write(tmp_path / "data", {"#L.jpg": "photo", "#L_1stHO.png": "cell", "#L_2ndHO.png": "cell again"})
    assert "2ndHO" in ordseg("inspect", root, fails=True)
    assert inspect(root, "--masks={case}_1stHO.png")["pixels"] == BINARY


def test_declared_names_settle_what_could_be_annotators(tmp_path):
    write(tmp_path, {"images/#.png": "photo", "masks/#_outer.png": "cell", "masks/#_inner.png": "cell again"})
    assert list(FolderDataModule(tmp_path, ["air", "outer", "inner"]).find_pairs().pairs[0].masks) == ["inner", "outer"]


def test_patterns_give_channels_groups_and_splits(inspect, tmp_path):
    files = {f"@/p#/s{slice}_{stain}.png": "grey" for slice in "ab" for stain in ("dapi", "actin")}
    root = write(tmp_path / "data", files | {f"@/p#/s{slice}.gif": "all" for slice in "ab"})
    options = "--images={split}/{group}/{case}_{channel}.png", "--masks={split}/{group}/{case}.gif"
    found = inspect(root, *options)
    assert found["formats"] == {"2 x uint8": 12}
    assert found["lists"]["test"] == ["test/p6/sa", "test/p6/sb"]
    assert len(found["lists"]["val"]) == 2
    assert len({name[:11] for name in found["lists"]["val"]}) == 1


def test_the_file_that_is_wrong_among_channels_is_named(ordseg, tmp_path):
    write(tmp_path, {"imagesTr/c#_0000.png": "grey", "imagesTr/c#_0001.png": "grey", "labelsTr/c#.png": "ids"})
    save(tmp_path / "imagesTr/c2_0001.png", Image.fromarray(CONTENTS["grey"](1)).convert("RGB"))
    assert "2 x uint8 (6)" in ordseg("inspect", tmp_path)
    save(tmp_path / "imagesTr/c2_0001.png", CONTENTS["photo"](1))
    (tmp_path / "imagesTr/c4_0001.png").unlink()
    error = ordseg("inspect", tmp_path, fails=True)
    assert "c2_0000.png: it has 4 channels" in error
    assert "c4_0000.png: its image lacks the channel 0001" in error
    assert "c1_" not in error


def test_left_over_files_are_errors_unless_the_index_says_which_are_meant(ordseg, inspect, tmp_path):
    root = write(tmp_path / "data", {"images/#.png": "photo", "masks/#.png": "all"})
    save(root / "masks/lost.png", GREYS[rings()])
    save(root / "images/new.png", photo(rings(9)))
    about_image, about_mask = ordseg("inspect", root, fails=True).splitlines()[1:]
    assert "new.png: it has no mask" in about_image
    assert "lost" not in about_image
    assert "lost.png: no image has this mask" in about_mask
    (root / "index.csv").write_text("stem,split\n" + "".join(f"{k + 1},\n" for k in range(COUNT)) + "new,skip\n")
    assert inspect(root)["pixels"] == PIXELS


def test_a_test_folder_without_truth_is_passed_over_but_not_one_missing_mask(ordseg, inspect, tmp_path):
    root = write(tmp_path / "data", {"train/images/#.png": "photo", "train/masks/#.png": "all"})
    write(root, {"Testing Set/images/#.png": "photo"}, [7, 8])
    found = inspect(root)
    assert found["pixels"] == PIXELS
    assert "2 held-out images have no truth" in found["notes"][0]
    write(root, {"Testing Set/masks/#.png": "all"}, [7])
    assert "9.png: it has no mask" in ordseg("inspect", root, fails=True)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ({"background": 0, "wall": 1, "lumen": 2, "rare": 3, "ignore": 4}, ["background", "wall", "lumen"]),
        ({"0": "background", "1": "wall", "2": "lumen"}, ["background", "wall", "lumen"]),
        ({"background": 0, "lumen": [2], "whole vessel": [1, 2]}, ["background", "whole vessel", "lumen"]),
    ],
)
def test_nnunet_names_its_classes(inspect, tmp_path, labels, names):
    root = write(tmp_path / "data", {"imagesTr/c#_0000.png": "grey", "labelsTr/c#.png": "ids"})
    (root / "dataset.json").write_text(json.dumps({"labels": labels}))
    found = inspect(root)
    assert ([each["name"] for each in found["classes"]], found["pixels"]) == (names, PIXELS)
    assert found["ignore"] == ([4] if "ignore" in labels else [])
    assert found["lists"]["train"][0].removeprefix("train/c").isdigit()


@pytest.mark.parametrize("content", ["voc", "ids"])
def test_voc_names_its_classes_and_lists_its_splits(inspect, tmp_path, content):
    files = {"JPEGImages/#.jpg": "photo", "SegmentationClass/#.png": content, "SegmentationObject/#.png": "cell"}
    root = write(write(tmp_path / "data", files), {"JPEGImages/#.jpg": "photo"}, [8, 9])
    (root / "labelmap.txt").write_text(
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:128,0,0::\neye:0,128,0::\n"
    )
    (lists := root / "ImageSets/Segmentation").mkdir(parents=True)
    for name, text in {
        "train": "1\n2\n3\n4\n",
        "val": "5\r\n6\r\n",
        "trainval": "1\n2\n3\n4\n5\n6",
        "test": "9",
    }.items():
        (lists / f"{name}.txt").write_text(text)
    found = inspect(root)
    assert ([each["name"] for each in found["classes"]], found["pixels"]) == (["background", "cat", "eye"], PIXELS)
    assert found["lists"]["val"] == ["5", "6"]


def test_a_pattern_that_fits_nothing_says_how_the_files_are_named(ordseg, folder):
    assert "no file fits `masks`, masks/{case}_gt.png" in ordseg(
        "inspect", folder, "--masks=masks/{case}_gt.png", fails=True
    )
    assert "stray brace" in ordseg("inspect", folder, "--masks=masks/{case}_{.png", fails=True)


def test_the_report_shows_labels_on_training_images_and_names_stay_text(ordseg, tmp_path):
    root = write(tmp_path / "data", {"images/<b>#.png": "photo", "masks/<b>#.png": "all"})
    ordseg("inspect", root, "--report=seen.html", "--order", "<i>=0", "b=128", "c=255")
    page = Path("seen.html").read_text()
    assert page.count('alt="with its labels"') == 4
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "<i>" not in page
    Path("seen.html").write_text("mine")
    assert "would be overwritten" in ordseg("inspect", root, "--report=seen.html", fails=True)


def test_a_field_of_view_never_wins_for_having_the_images_whole_name(ordseg, tmp_path):
    files = {"@/images/#_@.tif": "photo", "@/mask/#_@_mask.gif": "view", "@/1st_manual/#_manual1.gif": "cell"}
    root = write(tmp_path / "data", files)
    assert "1st_manual" in ordseg("inspect", root, fails=True)
    ordseg("inspect", root, "--masks={folder}/1st_manual/{case}_manual1.gif", "--write-config=found.yaml")
    save(Path(f"predicted/{COUNT}_test.png"), CONTENTS["cell"](COUNT - 1))
    save(Path(f"predicted/{COUNT + 1}_test.png"), CONTENTS["cell"](COUNT))
    write(root, {path.replace("@", "test"): content for path, content in files.items()}, [COUNT])
    assert json.loads(ordseg("evaluate", "predicted", root / "test", "--config=found.yaml", "--json"))["dice"] == 1


def test_objects_with_names_of_their_own_are_pieces_of_one_class(inspect, tmp_path):
    files = {"c#/images/c#.png": "photo", "c#/masks/f#a.png": "left half", "c#/masks/e#b.png": "right half"}
    assert inspect(write(tmp_path / "data", files))["pixels"] == BINARY


def test_a_class_that_few_images_have_is_not_dropped(tmp_path):
    write(write(tmp_path, {"images/#.png": "photo", "cell/#.png": "cell"}), {"core/#.png": "core"}, [0])
    pairs = FolderDataModule(tmp_path, ["air", "cell", "core"]).find_pairs().pairs
    assert [list(pair.masks) for pair in pairs[:2]] == [["cell", "core"], ["cell"]]


@pytest.mark.parametrize("folders", [["1", "2"], [".", "test"]])
def test_folders_may_number_their_files_alike(tmp_path, folders):
    for folder in folders:
        write(tmp_path / folder, {"images/#.png": "photo", "masks/#.png": "all"})
    found = FolderDataModule(tmp_path, ["a", "b", "c"]).find_pairs()
    assert (len(found.pairs), found.problems) == (2 * COUNT, [])
    assert all(pair.masks[""] == pair.image.parents[1] / "masks" / pair.image.name for pair in found.pairs)


def test_a_dark_image_without_a_mask_is_not_taken_for_one(ordseg, tmp_path):
    write(tmp_path, {"#.png": "photo", "#_mask.png": "all"})
    save(tmp_path / "dark.png", photo(rings()) * (rings() > 1)[..., None])
    assert "dark.png: it has no mask" in ordseg("inspect", tmp_path, fails=True)
