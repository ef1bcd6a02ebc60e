"""DataModules as docs/python.md has users write them: for channels in several files, and for volumes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from lightning import Trainer
from scipy.ndimage import binary_erosion, distance_transform_edt
from torch import nn

from ordseg import ClassOrder, OrdinalSegmenter, Predictor
from ordseg.callbacks import CSDT, CSNP, O2
from ordseg.data import Found, Grid, LabelCodes, OrdinalDataModule, Pair, Sample, listed
from ordseg.errors import DataError, OrdsegError
from ordseg.inference.onnx_export import export_onnx
from tests.helpers import CLASSES, GREYS, QUIET, photo, rings, save
from tests.user_code import SmallSegmenter

SHAPE, SPACING = (14, 20, 26), (3.0, 1.0, 0.5)


class Stains(OrdinalDataModule):
    def __init__(self, **kwargs):
        super().__init__(ClassOrder.chain(CLASSES), [0, 128, 255], **kwargs)

    def find_pairs(self):
        return Found(
            [
                Pair(str(stem), Path(f"red/{stem}.png"), {"": mask}, more_channels=(Path(f"green/{stem}.png"),))
                for stem, mask in listed(Path("masks"))
            ]
        )


class Volumes(OrdinalDataModule):
    def __init__(self, **kwargs):
        super().__init__(ClassOrder.chain(CLASSES), [0, 1, 2], batch_size=2, **kwargs)

    def find_pairs(self):
        return Found([Pair(path.stem, path, {"": path}) for path in sorted(Path().glob("*.npz"))])

    def read_image(self, pair):
        values = np.load(pair.image)["image"]
        return Sample.of_image(values, Grid(values.shape, SPACING, "mm"))

    def read_labels(self, pair):
        return np.load(pair.image)["labels"]


def write_stains():
    for number in range(15):
        image = photo(rings(number), number)
        save(Path(f"red/{number}.png"), image[..., 0])
        save(Path(f"green/{number}.png"), image[..., 1])
        save(Path(f"masks/{number}.png"), GREYS[rings(number)])


def volume(number):
    labels = rings(number, SHAPE)
    return (300 * labels.astype(int) + np.random.default_rng(number).normal(-200, 60, SHAPE)).astype(np.int16), labels


def write_volumes():
    for number in range(10):
        image, labels = volume(number)
        np.savez(f"{number}.npz", image=image, labels=labels)


def network_3d():
    network = nn.Sequential(nn.Conv3d(1, 8, 3, padding=1, padding_mode="replicate"), nn.ReLU(), nn.Conv3d(8, 3, 1))
    network.output_stride = 4
    return network


def fit(module, data, steps, *callbacks):
    trainer = Trainer(max_steps=steps, callbacks=list(callbacks), accelerator="cpu", **QUIET)
    trainer.fit(module, data)
    return trainer


def test_an_image_may_come_from_several_files():
    write_stains()
    module = SmallSegmenter(lr=0.05)
    fit(module, Stains(), 60)
    labels = Predictor(module)(["red/3.png", "green/3.png"])
    np.testing.assert_array_equal(labels, Predictor(module)(photo(rings(3), 3)[..., :2]))
    assert (labels == rings(3)).mean() > 0.95


def test_one_file_of_three_is_not_taken_for_a_grey_picture():
    class ThreeStains(Stains):
        def find_pairs(self):
            return Found([replace(pair, more_channels=pair.more_channels * 2) for pair in super().find_pairs().pairs])

    write_stains()
    module = SmallSegmenter()
    fit(module, ThreeStains(), 1)
    with pytest.raises(OrdsegError, match="it has 1 channels where 3 are needed; give all its files"):
        Predictor(module)("red/3.png")


def test_the_files_of_one_image_must_agree():
    write_stains()
    save(Path("green/1.png"), np.zeros((40, 50), np.uint8))
    save(Path("green/2.png"), np.zeros((40, 56), np.uint16))
    with pytest.raises(DataError, match=r"(?s)green/1.png: its size is 50x40.*green/2.png: it holds uint16"):
        Stains().setup()


@pytest.mark.parametrize("geometry", [{}, {"size": (14, 24, 32)}, {"crop": (8, 12, 16)}], ids=str)
def test_volumes_are_trained_tested_and_predicted_by_the_same_path(geometry):
    write_volumes()
    module, data = OrdinalSegmenter(network=network_3d(), lr=0.05), Volumes(**geometry)
    trainer = fit(module, data, 120, O2(), CSNP(), CSDT())
    (scores,) = trainer.test(module, data, verbose=False)
    assert scores["test/dice"] > 0.75  # Drawing only background would give 0.3.
    assert scores["test/cs"] == 0

    trainer.save_checkpoint("volumes.ckpt", weights_only=False)
    predictor = Predictor.from_checkpoint("volumes.ckpt", network=network_3d())
    images, truths = zip(*(volume(int(name)) for name in data.file_lists()["test"]), strict=True)
    masks = [predictor(image) for image in images]
    assert scores["test/pixel_accuracy"] == pytest.approx(np.mean(np.equal(masks, truths)))
    distances = [[mean_distance(*both, label) for both in zip(masks, truths, strict=True)] for label in range(3)]
    assert scores["test/mean_surface_distance"] == pytest.approx(np.mean(distances), rel=1e-5)


def mean_distance(one, other, label):
    """Between the outlines of a class in two masks, in millimetres, by SciPy's distance transform."""
    first, second = (mask & ~binary_erosion(mask, border_value=1) for mask in (one == label, other == label))
    there = distance_transform_edt(~second, SPACING)[first]
    back = distance_transform_edt(~first, SPACING)[second]
    return np.concatenate([there, back]).mean()


def test_an_own_reader_gives_mask_values_and_is_checked_like_any():
    write_volumes()
    data = Volumes()
    data.codes = LabelCodes.parse([2, 1, 0])
    data.setup()
    batch = next(iter(data.whole_images("val")))
    np.testing.assert_array_equal(batch["mask"][0], 2 - volume(int(batch["name"][0]))[1])

    np.savez("1.npz", image=np.full(SHAPE, np.inf), labels=volume(1)[1])
    np.savez("2.npz", image=volume(2)[0], labels=volume(2)[1] * 2.0)
    with pytest.raises(DataError, match=r"(?s)1.npz: 7,280 values are not finite.*2.npz: undeclared label 4"):
        Volumes().setup()


def test_distances_in_two_units_are_never_averaged():
    class Mixed(Volumes):
        def read_image(self, pair):
            sample = super().read_image(pair)
            return replace(sample, grid=Grid(SHAPE)) if pair.name == "3" else sample

    write_volumes()
    with pytest.raises(DataError, match=r"3.npz: its spacing is in px, not mm"):
        Mixed().setup()


def test_onnx_takes_volumes_of_any_size():
    write_volumes()
    module = OrdinalSegmenter(network=network_3d())
    fit(module, Volumes(size=(8, 24, 16)), 3)
    export_onnx(module, Path("volumes.onnx"))
    image = volume(0)[0][:11, 1:].astype(np.float32)
    (probs,) = onnxruntime.InferenceSession("volumes.onnx").run(None, {"image": image[None, None]})
    np.testing.assert_allclose(probs[0], Predictor(module).probabilities(image), atol=1e-3)


def test_pictures_and_volumes_are_never_taken_for_each_other(trained):
    write_volumes()
    with pytest.raises(OrdsegError, match="takes pictures; for volumes, pass a 3D network"):
        fit(OrdinalSegmenter(encoder_weights=None), Volumes(), 1)
    with pytest.raises(OrdsegError, match="one for each of the images' 3 axes"):
        Volumes(size=(16, 16)).setup()
    with pytest.raises(OrdsegError, match="it has 3 spatial axes, but the model takes 2"):
        Predictor.from_checkpoint(trained / "best.ckpt")(Sample.of_image(volume(0)[0], Grid(SHAPE)))
    for_volumes = OrdinalSegmenter(ClassOrder.chain(3), in_channels=1, network=network_3d(), spatial_dims=3)
    with pytest.raises(OrdsegError, match="it has 2 spatial axes, but the model takes 3"):
        Predictor(for_volumes)(np.zeros((40, 56)))


@pytest.mark.parametrize("axis", range(3))
def test_a_faulty_face_of_a_volume_is_no_real_contact(axis):
    for number in range(10):
        labels = rings(number, (24, 28, 30))
        np.moveaxis(labels, axis, 0)[-1] = 2
        np.savez(f"{number}.npz", image=labels, labels=labels)
    data = Volumes()
    data.setup()
    assert data.spec.observed_order.forbidden_pairs == ((0, 2),)
