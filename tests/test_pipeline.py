"""Whatever the route, the network sees one image as the same numbers."""

import logging
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tifffile
import torch
from lightning import Trainer
from PIL import Image
from torch.utils.data import DataLoader

from ordseg import ClassOrder, Normalization, OrdinalSegmenter, Predictor
from ordseg.callbacks import CSNP, ordinal_loss
from ordseg.data import Augmentation, FolderDataModule
from ordseg.errors import OrdsegError
from ordseg.scores import forbidden_pixels
from tests.helpers import CLASSES, GREYS, QUIET, REPOSITORY, occluded, photo, rings, save, write_folder
from tests.user_code import SmallNetwork, SmallSegmenter

UNCHANGED = Augmentation(0, horizontal_flip=False, vertical_flip=False, crop=0, brightness=0, contrast=0)
IMAGENET = Normalization(1 / 255, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
OWN_NETWORK = ["--ckpt_path=own.ckpt", "--network=tests.user_code.SmallNetwork"]
IMAGE, TRUTH = photo(rings(77), 77), rings(77)


def trainer(epochs, *callbacks):
    return Trainer(max_epochs=epochs, callbacks=list(callbacks), num_sanity_val_steps=0, accelerator="cpu", **QUIET)


def data_in(root):
    return FolderDataModule(root, CLASSES, size=(40, 56), augment=UNCHANGED)


def trained_on(root):
    """A module after one epoch, which is also saved as first.ckpt."""
    module, first = SmallSegmenter(), trainer(1)
    first.fit(module, data_in(root))
    first.save_checkpoint("first.ckpt", weights_only=False)
    return module


def train_further(how, module, root, *callbacks):
    """Go on in each of the ways that a user may."""
    if how != "in memory":
        module = SmallSegmenter() if how == "resumed" else SmallSegmenter.load_from_checkpoint("first.ckpt")
    trainer(2, *callbacks).fit(module, data_in(root), ckpt_path="first.ckpt" if how == "resumed" else None)
    return module


def write_with_a_white_patch(root, gain, dtype):
    for number in range(15):
        image = photo(rings(number), number + gain)
        image[:8, :8] = 255
        (root / "images").mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(root / f"images/{number}.tif", image.astype(dtype) * gain, photometric="rgb")
        save(root / f"masks/{number}.png", GREYS[rings(number)])
    return root


def own_training_step(self, batch, batch_idx):
    return ordinal_loss(self, self.pipeline(batch["image"]), batch["mask"], self.order)


@pytest.mark.parametrize("step", [OrdinalSegmenter.training_step, own_training_step])
@pytest.mark.parametrize("how", ["resumed", "loaded", "in memory"])
def test_an_8_bit_model_sees_16_bit_white_as_its_own_white_everywhere(how, step, monkeypatch):
    monkeypatch.setattr(SmallSegmenter, "training_step", step)
    module = trained_on(write_with_a_white_patch(Path("8"), 1, np.uint8))
    spec, whites, forward = module.pipeline.spec, [], SmallNetwork.forward

    def watching(network, images):
        whites.append((network.training, images[0, :, 2, 2].tolist()))
        return forward(network, images)

    monkeypatch.setattr(SmallNetwork, "forward", watching)
    module = train_further(how, module, write_with_a_white_patch(Path("16"), 257, np.uint16))
    Predictor(module)("16/images/0.tif")
    assert {training for training, _ in whites} == {True, False}
    for _, white in whites:
        assert white == pytest.approx((255 - np.array(spec.mean)) / spec.std, rel=1e-5)


@pytest.mark.parametrize("how", ["resumed", "loaded", "in memory"])
@pytest.mark.parametrize(("before", "now"), [(rings, occluded), (occluded, rings)])
def test_regularizers_and_the_decoder_spare_the_contacts_of_the_data_in_training(how, before, now):
    forbidden_in_training = set()

    class Spy(CSNP):
        def term(self, prediction):
            forbidden_in_training.add(prediction.order.forbidden_pairs)
            return super().term(prediction)

    module = trained_on(write_folder(Path("before"), labels=before))
    module = train_further(how, module, write_folder(Path("now"), labels=now), Spy())
    touching = torch.from_numpy(occluded(0)).long()[None]
    log_probs = (4.0 * torch.nn.functional.one_hot(touching)).movedim(-1, 1).log_softmax(dim=1)
    decoded = module.decode(log_probs, touching)[0].byte().numpy()
    assert forbidden_in_training == {() if now is occluded else ((0, 2),)}
    assert forbidden_pixels(decoded, module.order).any() == (now is occluded)


def train_with_own_loader(prepare, **options):
    samples = [
        {"image": prepare(torch.from_numpy(photo(rings(k), k)).permute(2, 0, 1)), "mask": torch.from_numpy(rings(k))}
        for k in range(8)
    ]
    module, fit = OrdinalSegmenter(ClassOrder.chain(3), network=SmallNetwork(), lr=0.05, **options), trainer(25)
    fit.fit(module, DataLoader(samples, 2))
    fit.save_checkpoint("own.ckpt", weights_only=False)
    save(Path("new/a.png"), IMAGE)
    return module


def like_imagenet(image):
    return (image / 255 - torch.tensor(IMAGENET.mean)[:, None, None]) / torch.tensor(IMAGENET.std)[:, None, None]


def test_a_model_of_unit_batches_refuses_bytes_until_the_scale_is_declared(ordseg):
    module = train_with_own_loader(lambda image: image / 255)
    expected = Predictor(module)(IMAGE / 255)
    assert (expected == TRUTH).mean() > 0.95
    with pytest.raises(OrdsegError, match=r"trained on batches from 0 to 0\.9.*Normalization\(scale=1 / 255\)"):
        Predictor(module)(IMAGE)

    predict = ["predict", *OWN_NETWORK, "--images=new", "--out=masks"]
    assert "--scale" in ordseg(*predict, fails=True)
    assert not Path("masks/a.png").exists()
    ordseg(*predict, "--scale=1/255")
    np.testing.assert_array_equal(Image.open("masks/a.png"), expected)


@pytest.mark.parametrize("command", ["validate", "test", "predict"])
def test_a_trainer_refuses_batches_on_another_scale_too(command):
    module = train_with_own_loader(lambda image: image / 255)
    batches = DataLoader([{"image": torch.from_numpy(IMAGE).permute(2, 0, 1), "mask": torch.from_numpy(TRUTH)}])
    with pytest.raises(OrdsegError, match="but the model was trained on batches from 0 to 0"):
        getattr(trainer(1), command)(module, batches)


def test_a_fit_on_an_own_loader_ends_the_resizing_of_an_earlier_one(folder):
    module, shapes = trained_on(folder), set()
    module.pipeline.reduced_size = (32, 32)
    module.network.register_forward_pre_hook(lambda _, inputs: shapes.add(inputs[0].shape[2:]))
    batches = DataLoader([{"image": torch.zeros(3, 64, 96, dtype=torch.uint8), "mask": torch.zeros(64, 96)}])
    trainer(1).fit(module, batches, batches)
    assert shapes == {(64, 96)}


def test_a_test_takes_the_allowed_contacts_of_its_data_with_or_without_a_checkpoint(folder):
    module, root = trained_on(folder), write_folder(Path("occluded"), labels=occluded)
    data = FolderDataModule(root, CLASSES, allow=[("background", "core")])
    (in_memory,) = trainer(1).test(module, data, verbose=False)
    assert in_memory["test/cs_truth"] == 0
    assert [in_memory] == trainer(1).test(SmallSegmenter(), data, "first.ckpt", verbose=False)


def test_a_model_of_bytes_refuses_an_image_that_was_scaled_down():
    predictor = Predictor(train_with_own_loader(lambda image: image.float()))
    with pytest.raises(OrdsegError, match="but the model was trained on batches from 0 to 2"):
        predictor(IMAGE / 255)
    assert predictor(np.zeros_like(IMAGE)).shape == TRUTH.shape  # A blank picture is on no other scale.


@pytest.mark.parametrize(
    ("prepare", "normalization"),
    [
        (lambda image: image.float() * 16, None),  # 12-bit files
        (lambda image: image / 255, Normalization(1 / 65535)),  # 16-bit files
        (lambda image: image.float(), Normalization(1 / 255)),  # declared, but not done
    ],
)
def test_bytes_are_refused_where_they_can_fill_only_a_sliver_of_the_range(prepare, normalization):
    with pytest.raises(OrdsegError, match="but the model was trained on batches"):
        Predictor(train_with_own_loader(prepare, normalization=normalization))(IMAGE)


def test_a_declared_normalization_is_stored_and_serves_predict_and_onnx(ordseg):
    module = train_with_own_loader(like_imagenet, normalization=IMAGENET).eval()
    pixels = torch.from_numpy(IMAGE).permute(2, 0, 1)
    with torch.no_grad():
        expected = module(like_imagenet(pixels)[None]).softmax(dim=1)[0]
    predictor = Predictor.from_checkpoint("own.ckpt", network=SmallNetwork())
    np.testing.assert_allclose(predictor.probabilities("new/a.png"), expected, atol=1e-5)
    with pytest.raises(OrdsegError, match="once normalised as declared"):
        predictor(IMAGE / 255)

    ordseg("predict", *OWN_NETWORK, "--images=new", "--out=masks")
    assert (np.asarray(Image.open("masks/a.png")) == TRUTH).mean() > 0.95
    export = ["export", *OWN_NETWORK, "--out=own.onnx"]
    assert "give all of scale, mean and std" in ordseg(*export, "--scale=1/255", fails=True)
    ordseg(*export)
    (probs,) = onnxruntime.InferenceSession("own.onnx").run(None, {"image": pixels[None].float().numpy()})
    np.testing.assert_allclose(probs[0], expected, atol=1e-5)


def test_a_declared_normalization_replaces_the_statistics_of_a_datamodule(ordseg, config):
    ordseg("fit", "--config", config, "--out=run", "--model.normalization={scale: 0.25, mean: 10, std: [1, 2, 3]}")
    spec = Predictor.from_checkpoint("run/best.ckpt").spec
    assert (spec.mean, spec.std) == ((40, 40, 40), (4, 8, 12))
    export = ["export", "--ckpt_path=run/best.ckpt", "--out=run.onnx"]
    assert "leave normalization out" in ordseg(*export, "--std=2", fails=True)


def test_a_released_checkpoint_without_a_range_says_that_it_cannot_check(caplog):
    with caplog.at_level(logging.WARNING):
        Predictor.from_checkpoint(REPOSITORY / "tests/fixtures/format-1/own-loader.ckpt", network=SmallNetwork())
    assert "no record of the values" in caplog.text
