"""An image that a model would get wrong without any sign is refused."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from lightning import Trainer
from PIL import Image

from ordseg import OrdinalSegmenter, Predictor
from ordseg.data import FolderDataModule, Grid, Sample
from ordseg.errors import OrdsegError
from tests.helpers import CLASSES, GREYS, QUIET, photo, rings, save
from tests.literal_rules import dice
from tests.user_code import SmallNetwork

SCALES = {
    "16 bits": lambda image: image.astype(np.uint16) * 257,
    "12 bits": lambda image: image.astype(np.uint16) * 16,
    "0 to 1": lambda image: image / np.float32(255),
    "0 to 4095": lambda image: image * np.float32(16),
}


def data_in(scale, first=0):
    for k in range(first, first + 8):
        save(Path(scale, f"masks/{k}.png"), GREYS[rings(k)])
        Path(scale, "images").mkdir(exist_ok=True)
        tifffile.imwrite(f"{scale}/images/{k}.tif", SCALES[scale](photo(rings(k), k)), photometric="rgb")
    return FolderDataModule(scale, CLASSES, size=32)


def fitted(data):
    module = OrdinalSegmenter(network=SmallNetwork())
    Trainer(max_steps=1, accelerator="cpu", **QUIET).fit(module, data)
    return module


@pytest.mark.parametrize(
    ("own", "other"), [("16 bits", "12 bits"), ("12 bits", "16 bits"), ("0 to 1", "0 to 4095"), ("0 to 4095", "0 to 1")]
)
def test_values_on_another_scale_are_refused(own, other):
    module, image = fitted(data_in(own)), photo(rings(40), 40)
    assert Predictor(module)(SCALES[own](image // 3)).shape == (40, 56)
    assert Predictor(module)(SCALES[own](0 * image)).shape == (40, 56)
    with pytest.raises(OrdsegError, match="the model was trained on images from"):
        Predictor(module)(SCALES[other](image))
    with pytest.raises(OrdsegError, match="the model was trained on images from"):
        Trainer(accelerator="cpu", **QUIET).test(module, data_in(other, first=20), verbose=False)
    module.hparams.assume = ["same_values"]
    assert Predictor(module)(SCALES[other](image)).shape == (40, 56)


WIDE = np.block([[rings(12 * row + column) for column in range(12)] for row in range(3)])


def test_a_far_wider_field_is_refused_or_run_at_the_scale_of_training(ordseg, trained):
    save(Path("wide.png"), photo(WIDE))
    predict = [
        "predict",
        f"--ckpt_path={trained}/best.ckpt",
        "--images=wide.png",
        "--out=out",
        "--indices",
        "--decode=argmax",
    ]
    assert "same_pixel_size" in ordseg(*predict, fails=True)
    ordseg(*predict, "--assume", "same_pixel_size")
    assert dice([WIDE], [np.asarray(Image.open("out/wide.png"))]) > 0.85


def test_the_same_field_at_a_far_higher_resolution_is_resized(trained):
    truth = rings(40).repeat(6, axis=0).repeat(6, axis=1)
    predictor = Predictor.from_checkpoint(trained / "best.ckpt", assume=["same_field"])
    assert dice([truth], [predictor(photo(truth))]) > 0.85


def test_a_known_spacing_settles_the_scale(folder):
    class WithSpacing(FolderDataModule):
        def read_image(self, pair):
            image = super().read_image(pair)
            return Sample.of_image(image.channels_last, Grid(image.grid.shape, (2, 2), "um"))

    predictor, seen = Predictor(fitted(WithSpacing(folder, CLASSES, size=32))), []
    predictor.lead.pipeline.register_forward_pre_hook(lambda _, inputs: seen.append(tuple(inputs[0].shape)))
    for spacing in (2, 0.25):
        predictor(Sample.of_image(np.zeros((320, 448, 3), np.uint8), Grid((320, 448), (spacing, spacing), "um")))
    assert seen == [(11 * 11, 3, 32, 32), (1, 3, 32, 32)]


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_pillow_image_gives_the_mask_of_its_file(trained, orientation):
    exif, predictor = Image.Exif(), Predictor.from_checkpoint(trained / "best.ckpt")
    exif[274] = orientation
    path = save(Path("a.jpg"), photo(rings(40)), exif=exif)
    np.testing.assert_array_equal(predictor(Image.open(path)), predictor(path))
