import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from ordseg import ClassOrder, OrdinalSegmenter, Predictor
from ordseg.functional import decode_consistent
from ordseg.inference.onnx_export import export_onnx
from tests.helpers import GREYS, photo, read_json, rings, save

IMAGE = photo(rings(70, (83, 131)))


@pytest.fixture
def predict(ordseg, trained):
    return lambda *args, **options: ordseg("predict", "--ckpt_path", trained / "best.ckpt", *args, **options)


def test_every_kind_of_input_gives_the_same_labels(trained):
    predictor = Predictor.from_checkpoint(trained / "best.ckpt")
    labels = predictor(IMAGE)
    assert (labels == rings(70, (83, 131))).mean() > 0.9
    others = [save(Path("a.png"), IMAGE), Image.fromarray(IMAGE), torch.tensor(IMAGE).permute(2, 0, 1), IMAGE / 255]
    for other in others:
        np.testing.assert_array_equal(predictor(other), labels)


@pytest.mark.parametrize(
    "geometry", [[], ["--data.size=null", "--data.crop=[32, 32]", "--trainer.precision=bf16-mixed"]]
)
def test_predict_then_evaluate_reproduces_the_test_scores(ordseg, config, folder, geometry):
    ordseg("train", "--config", config, "--out=run", *geometry)
    Path("images").mkdir()
    for name in read_json("run/splits.json")["test"]:
        shutil.copy(folder / f"images/{name}.png", "images")
    ordseg("predict", "--ckpt_path=run/best.ckpt", "--images=images", "--out=masks")
    scores = json.loads(ordseg("evaluate", "masks", folder / "masks", "--config=run/config.yaml", "--json"))
    assert {"dice", "cs", "cs_truth", "hd95"} < set(scores)
    assert scores.items() <= read_json("run/metrics.json").items()


def test_one_bad_image_costs_only_itself(predict, trained):
    save(Path("in/deep/a.b.jpg"), IMAGE)
    save(Path("in/c.png"), IMAGE[:50])
    Path("in/broken.png").write_text("no picture")
    assert "broken.png" in predict("--images=in", "--out=out", "--overlays=tinted", "--probabilities=out", fails=True)
    assert sorted(map(str, Path("out").rglob("*.*"))) == [
        "out/c.npy",
        "out/c.png",
        "out/deep/a.b.npy",
        "out/deep/a.b.png",
    ]
    predictor = Predictor.from_checkpoint(trained / "best.ckpt")
    np.testing.assert_array_equal(Image.open("out/c.png"), GREYS[predictor("in/c.png")])
    np.testing.assert_allclose(np.load("out/c.npy"), predictor.probabilities("in/c.png"), atol=1e-3)
    assert Image.open("tinted/deep/a.b.png").size == (131, 83)


def test_only_earlier_predictions_are_ever_overwritten(predict):
    for name in ("in/a.png", "truth/a.png"):
        before = save(Path(name), IMAGE).read_bytes()
        assert "would be overwritten" in predict("--images=in", "--out", Path(name).parent, fails=True)
        assert Path(name).read_bytes() == before
    for _ in range(2):
        assert "Wrote 1 masks" in predict("--images=in", "--out=in/masks")
    save(Path("in/a.jpg"), IMAGE)
    assert "would replace that of a.jpg" in predict("--images=in", "--out=out", fails=True)


def test_an_ensemble_and_flips_average_the_logits(ordseg, config, trained):
    ordseg("fit", "--config", config, "--out=upright", "--data.augment.vertical_flip=false")
    paths, image = [trained / "best.ckpt", "upright/best.ckpt"], IMAGE[:32, :48]

    def log_probs(path, image, **options):
        return torch.tensor(Predictor.from_checkpoint(path, **options).probabilities(image)).log()

    expected = ((log_probs(paths[0], image) + log_probs(paths[1], image)) / 2).log_softmax(dim=0)
    torch.testing.assert_close(log_probs(paths, image), expected, atol=1e-4, rtol=0)
    expected = ((log_probs(paths[1], image) + log_probs(paths[1], image[:, ::-1]).flip(-1)) / 2).log_softmax(dim=0)
    torch.testing.assert_close(log_probs(paths[1], image, flips=True), expected, atol=1e-4, rtol=0)


def test_onnx_with_resizing_and_metadata_matches_the_predictor(ordseg, trained):
    ordseg("export", "--ckpt_path", trained / "best.ckpt", "--out=model.onnx")
    session, predictor = onnxruntime.InferenceSession("model.onnx"), Predictor.from_checkpoint(trained / "best.ckpt")
    metadata = {
        name: json.loads(value)
        for name, value in session.get_modelmeta().custom_metadata_map.items()
        if "." not in name
    }
    assert metadata["class_names"] == ["background", "ring", "core"]
    for image, tolerance in ((IMAGE, 0.05), (IMAGE[:32, :48], 1e-4)):  # resizing bytes rounds them
        (probs,) = session.run(None, {"image": image.transpose(2, 0, 1)[None].astype(np.float32)})
        np.testing.assert_allclose(probs[0], predictor.probabilities(image), atol=tolerance)
    labels = decode_consistent(torch.from_numpy(probs).log(), ClassOrder.from_edges(**metadata["order"]))
    np.testing.assert_array_equal(labels[0], predictor(image))


@pytest.mark.parametrize("head", ["unimodal", "cumulative"])
def test_onnx_of_the_default_network_takes_any_batch_and_size(head):
    module = OrdinalSegmenter(ClassOrder.chain(4), encoder_weights=None, head=head).eval()
    export_onnx(module, Path("model.onnx"))
    session = onnxruntime.InferenceSession("model.onnx")
    for shape in ((1, 3, 45, 70), (3, 3, 64, 32)):
        images = torch.randn(shape)
        expected = module.pipeline.head.log_probs(module(images)).exp().detach()
        np.testing.assert_allclose(session.run(None, {"image": images.numpy()})[0], expected, atol=1e-3)
