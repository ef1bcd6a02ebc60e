"""Truth in other forms than one mask, through inspect and evaluate."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaml
from pycocotools import mask as run_lengths

from ordseg.data import FolderDataModule
from tests.helpers import photo, save

COUNT = 5


def boxes(k):
    """Top, left, bottom and right of the cell and of its core; the last two lie just outside."""
    return {"core": (14 + k, 20, 22 + k, 33), "cell": (6 + k, 10 + k, 32 + k, 46)}


def truth(k):
    labels = np.zeros((40, 56), np.uint8)
    for label, name in enumerate(("cell", "core"), start=1):
        top, left, bottom, right = boxes(k)[name]
        labels[top:bottom, left:right] = label
    return labels


def planes(k, nested=False):
    return np.stack([truth(k) >= 1, truth(k) >= 2] if nested else [truth(k) == label for label in range(3)])


def votes(k, label):
    """Of four graders, one draws too far and one stops short."""
    inside = truth(k) >= label
    return (3 * inside + np.roll(inside, 5, axis=1)).astype(np.uint8)


def labelme(root, k):
    shapes = []
    for name, (top, left, bottom, right) in boxes(k).items():
        corners = [[left, top], [right - 1, top], [right - 1, bottom - 1], [left, bottom - 1]]
        kind, points = ("rectangle", corners[2::-2]) if k % 2 else ("polygon", corners)
        shapes.append({"label": name.title() if k else name, "points": points, "shape_type": kind})
    about = {"shapes": shapes, "imageHeight": 40, "imageWidth": 56}
    (root / f"images/{k}.json").write_text(json.dumps(about))


def coco(root, k):
    """Polygons, and both kinds of run lengths. The file is written anew with each further image."""
    annotations = []
    for image in range(k + 1):
        for category, (top, left, bottom, right) in zip((7, 3), boxes(image).values(), strict=True):
            inside = np.asfortranarray(truth(image) >= (2 if category == 7 else 1), dtype=np.uint8)
            edges = np.flatnonzero(np.diff(inside.ravel("F"), prepend=0, append=1))
            forms = (
                [[left, top, right, top, right, bottom, left, bottom]],
                {"size": [40, 56], "counts": run_lengths.encode(inside)["counts"].decode()},
                {"size": [40, 56], "counts": np.diff(edges, prepend=0).tolist()},
            )
            annotations.append({"image_id": 10 + image, "category_id": category, "segmentation": forms[image % 3]})
    about = {
        "images": [{"id": 10 + n, "file_name": f"C:\\old\\{n}.png", "height": 40, "width": 56} for n in range(k + 1)],
        "categories": [{"id": 3, "name": "cell"}, {"id": 7, "name": "core"}, {"id": 9, "name": "unused"}],
        "annotations": annotations,
    }
    (root / "masks/instances.json").write_text(json.dumps(about))


def soft(suffix, scale, word=""):
    def write(root, k):
        for label, name in enumerate(("cell", "core"), start=1):
            path, values = root / f"masks/{k}_{name}{word}.{suffix}", scale(votes(k, label))
            np.save(path, values) if suffix == "npy" else save(path, values)

    return write


def imagej(path, values):
    tifffile.imwrite(path, values.astype(np.uint8) * 255, imagej=True, metadata={"axes": "CYX"})


THRESHOLD = ["--threshold=0.5", "--masks=masks/{case}_{class}.*"]
FORMS = {
    "npy": (lambda root, k: np.save(root / f"masks/{k}.npy", truth(k).astype(">i8")), []),
    "one-hot, first": (lambda root, k: np.save(root / f"masks/{k}.npy", planes(k)), []),
    "one-hot, last": (lambda root, k: np.save(root / f"masks/{k}.npy", np.dstack(planes(k)).astype(np.float32)), []),
    "nested planes": (lambda root, k: imagej(root / f"masks/{k}.tif", planes(k, nested=True)), []),
    "inner plane first": (lambda root, k: imagej(root / f"masks/{k}.tif", planes(k, nested=True)[::-1]), []),
    "soft by name": (soft("png", lambda count: (count * 63.75).astype(np.uint8), "_soft"), []),
    "counts of votes": (soft("png", lambda count: count), THRESHOLD),
    "shares": (soft("npy", lambda count: count / 4), ["--threshold=0.5", "--masks=masks/{case}_{class}.npy"]),
    "LabelMe": (labelme, []),
    "COCO": (coco, []),
}


def write_set(root, write):
    (root / "masks").mkdir(parents=True)
    for k in range(COUNT):
        save(root / f"images/{k}.png", photo(truth(k), k))
        write(root, k)
    return root


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_labels_to_training_and_to_evaluate(ordseg, tmp_path, form):
    write, options = FORMS[form]
    root = write_set(tmp_path / "data", write)
    ordseg("inspect", root, "--write-config=found.yaml", *options)
    arguments = yaml.safe_load(Path("found.yaml").read_text())["data"]
    data = FolderDataModule(**arguments)
    for k, pair in enumerate(data.find_pairs().pairs):
        np.testing.assert_array_equal(data.read_labels(pair).labels, truth(k))
        save(Path(f"predicted/{k}.png"), truth(k))
    where = root / arguments["masks"]
    for place in [where] if options or form == "LabelMe" else [where, root / "masks"]:
        scores = ordseg("evaluate", "predicted", place, "--config=found.yaml", "--indices", "--json")
        assert json.loads(scores)["dice"] == 1


def test_a_fourth_plane_that_the_writer_has_called_alpha_is_a_class(ordseg, tmp_path):
    bands = np.repeat(np.arange(4), [5, 8, 11, 16])[:, None].repeat(56, axis=1)
    one_hot = np.dstack([bands == label for label in range(4)]).astype(np.uint8)
    write_set(tmp_path, lambda root, k: tifffile.imwrite(root / f"masks/{k}.tif", one_hot))
    classes = json.loads(ordseg("inspect", tmp_path, "--json"))["classes"]
    assert {each["values"][0]: each["pixels"] // (56 * COUNT) for each in classes} == {0: 5, 1: 8, 2: 11, 3: 16}


def test_soft_maps_that_are_not_named_so_ask_for_a_threshold(ordseg, tmp_path):
    write_set(tmp_path, soft("png", lambda count: count * 63))
    assert "`threshold`" in ordseg("inspect", tmp_path, "--masks=masks/{case}_{class}.png", fails=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda about: about["shapes"][0].update(shape_type="line"), "is a line, which encloses no area"),
        (lambda about: about.pop("imageWidth"), "no sound LabelMe file"),
        (lambda about: about.update(imageWidth=50), "its size is 50x40"),
    ],
)
def test_a_faulty_labelme_file_is_named(ordseg, tmp_path, change, message):
    path = write_set(tmp_path, labelme) / "images/2.json"
    about = json.loads(path.read_text())
    change(about)
    path.write_text(json.dumps(about))
    assert f"2.json: {message}" in ordseg("inspect", tmp_path, fails=True).replace("its 'Core' ", "").replace(
        "it is ", ""
    )


def test_labelme_cuts_holes_and_ignores(tmp_path):
    path = write_set(tmp_path, labelme) / "images/0.json"
    about, expected = json.loads(path.read_text()), truth(0)
    for name, left in (("_background_", 22), ("__ignore__", 27)):
        about["shapes"].insert(0, {"label": name, "points": [[left, 15], [left + 2, 18]], "shape_type": "rectangle"})
    expected[15:19, 22:25], expected[15:19, 27:30] = 0, 255
    path.write_text(json.dumps(about))
    data = FolderDataModule(tmp_path, ["air", "cell", "core"])
    np.testing.assert_array_equal(data.read_labels(data.find_pairs().pairs[0]).labels, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda about: about["annotations"][0].update(segmentation=[]), "has a box or points, but no outline"),
        (lambda about: about["annotations"][4]["segmentation"]["counts"].append(9), "do not add up"),
        (lambda about: about["images"][1].update(id=10), "have one id"),
        (lambda about: about["images"][1].update(file_name="gone.png"), "gone.png in"),
    ],
)
def test_a_faulty_coco_file_is_refused(ordseg, tmp_path, change, message):
    path = write_set(tmp_path, coco) / "masks/instances.json"
    about = json.loads(path.read_text())
    change(about)
    path.write_text(json.dumps(about))
    assert message in ordseg("inspect", tmp_path, fails=True)


def test_no_order_lets_an_outline_erase_one_that_lies_within_it(tmp_path):
    data = FolderDataModule(write_set(tmp_path, labelme), ["air", "core", "cell"])
    np.testing.assert_array_equal(data.read_labels(data.find_pairs().pairs[0]).labels, np.uint8([0, 2, 1])[truth(0)])


def test_soft_maps_on_two_scales_are_refused(ordseg, tmp_path):
    write_set(tmp_path, lambda root, k: save(root / f"masks/{k}.png", np.uint8(255 if k else 1) * (truth(k) > 0)))
    assert "no `threshold` suits both" in ordseg("inspect", tmp_path, "--threshold=0.5", fails=True)


def test_arrays_that_are_volumes_are_not_taken_for_channels_and_classes(ordseg, tmp_path):
    for folder, values in (("images", photo(truth(0))[..., 0]), ("masks", truth(0) > 0)):
        (tmp_path / folder).mkdir()
        for k in range(COUNT):
            np.save(tmp_path / f"{folder}/{k}.npy", np.stack([np.roll(values, k + z) for z in range(9)]))
    assert "seem to be volumes" in ordseg("inspect", tmp_path, fails=True)
