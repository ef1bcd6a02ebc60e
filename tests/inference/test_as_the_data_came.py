"""Pixels without data, and predictions in the form of the training files."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from ordseg import Predictor
from ordseg.data import FolderDataModule
from ordseg.files.images import read_sample
from tests.helpers import CLASSES, GREYS, photo, read_json, rings, save, tiny_config

NO_DATA = 42113
POSITION = [
    (33550, "d", 3, (10.0, 10.0, 0.0)),
    (33922, "d", 6, (0.0, 0.0, 0.0, 5e5, 4e6, 0.0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32630)),
    (34737, "s", 0, "WGS 84 / UTM zone 30N|"),
]
GAP = (np.indices((40, 56)).sum(axis=0) < 14) | (np.arange(56) > 51)
PALETTE = np.uint8([[0, 0, 0], [200, 30, 30], [30, 30, 200]])


def write_tile(path, k, value=None, dtype=np.float32):
    values = photo(rings(k), k).astype(dtype)
    tags = [*POSITION] if value is None else [*POSITION, (NO_DATA, "s", 0, f"{value:.6g}")]
    if value is not None:
        values[GAP] = value
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, values, photometric="rgb", extratags=tags)
    return path


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(np.float32, -9999), (np.float32, np.nan), (np.float32, np.finfo("f").min), (np.int16, -9999), (np.uint16, 65535)],
)
def test_no_data_counts_in_no_statistic_and_no_label(tmp_path, dtype, value):
    for k in range(8):
        write_tile(tmp_path / f"images/{k}.tif", k, value, dtype)
        save(tmp_path / f"masks/{k}.png", np.where(GAP, np.uint8(255), GREYS[rings(k)]))
    data = FolderDataModule(tmp_path, CLASSES)
    data.setup()
    valid = np.array([photo(rings(int(name)), int(name))[~GAP] for name in data.file_lists()["train"]])
    np.testing.assert_allclose([data.spec.mean, data.spec.std], [valid.mean((0, 1)), valid.std((0, 1))], rtol=1e-5)
    assert (data.spec.pixels.low, data.spec.pixels.high) == (valid.min(), valid.max())
    assert data.spec.rules.names(2)  # The gap's false labels would have broken them all.
    for batch in data.test_dataloader():
        assert ((batch["mask"] == 255).numpy() == GAP).all()


def test_black_in_one_channel_is_data_and_a_tiffs_own_mask_is_followed(tmp_path):
    values = photo(rings()).clip(min=1)
    values[20, 20, 1], values[GAP] = 0, 0
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(NO_DATA, "s", 0, "0")])
    with tifffile.TiffWriter(tmp_path / "b.tif") as file:
        file.write(values, metadata=None)
        file.write(~GAP, subfiletype=4, photometric="mask", metadata=None)
    tifffile.imwrite(tmp_path / "c.tif", np.dstack([values, np.uint8(255) * ~GAP]), extratags=POSITION)
    for name in ("a.tif", "b.tif", "c.tif"):
        np.testing.assert_array_equal(read_sample([tmp_path / name]).no_data, GAP)


def test_an_image_without_any_data_is_left_out(ordseg, tmp_path):
    for k in range(6):
        write_tile(tmp_path / f"images/{k}.tif", k)
        save(tmp_path / f"masks/{k}.png", GREYS[rings(k)])
    tifffile.imwrite(tmp_path / "images/3.tif", np.full((40, 56, 3), np.nan, np.float32), photometric="rgb")
    found = json.loads(ordseg("inspect", tmp_path, "--json"))
    assert found["images"] == 5
    assert "1 images have no data at all" in found["notes"][0]


def test_a_gap_does_not_disturb_its_neighbours_and_the_mask_keeps_its_position(ordseg, trained, config):
    predictor = Predictor.from_checkpoint(trained / "best.ckpt")
    whole = predictor(write_tile(Path("whole.tif"), 20))
    write_tile(Path("new/a.tif"), 20, -9999)
    np.save("gap.npy", np.where(GAP[..., None], np.nan, photo(rings(20), 20)))
    labels = predictor("gap.npy")
    assert ((labels == 255) == GAP).all()
    assert (labels == whole)[~GAP].mean() > 0.99

    for _ in range(2):  # Its own prediction may be replaced.
        ordseg("predict", "--ckpt_path", trained / "best.ckpt", "--images=new", "--out=out")
    with tifffile.TiffFile("out/a.tif") as file:
        tags, values = file.pages[0].tags, file.asarray()
        assert [tags[code].value for code, *_ in POSITION] == [value for *_, value in POSITION]
        np.testing.assert_array_equal(values, np.where(GAP, int(tags[NO_DATA].value), GREYS[labels.clip(max=2)]))
    assert values[0, 0] not in GREYS

    save(Path("truth/a.png"), GREYS[labels.clip(max=2)])
    assert json.loads(ordseg("evaluate", "out", "truth", "--config", config, "--json"))["dice"] == 1


def test_a_corrected_geotiff_is_not_replaced(ordseg, trained):
    predict = ["predict", "--ckpt_path", trained / "best.ckpt", "--images", write_tile(Path("a.tif"), 20), "--out=out"]
    ordseg(*predict)
    with tifffile.TiffFile("out/a.tif") as file:
        values, description = file.asarray(), file.pages[0].description
    tifffile.imwrite("out/a.tif", values[::-1], description=description, metadata=None)
    assert "would be overwritten" in ordseg(*predict, fails=True)


@pytest.mark.parametrize("classes", [["a", "b", "c"], {"a": "black", "b": "#c81e1e", "c": "#1e1ec8"}])
def test_predictions_have_the_palette_and_the_name_of_the_case(ordseg, tmp_path, classes):
    for k in range(9):
        mask = Image.fromarray(rings(k))
        mask.putpalette(PALETTE.tobytes())
        for channel in range(2):
            save(tmp_path / f"images{'Tr' if k < 7 else 'Ts'}/c{k}_000{channel}.png", photo(rings(k), k)[..., channel])
        save(tmp_path / f"labels{'Tr' if k < 7 else 'Ts'}/c{k}.png", mask)
    config = tiny_config(tmp_path, classes=classes)
    ordseg("train", "--config", config, "--out=run", "--trainer.max_epochs=12")
    ordseg("predict", "--ckpt_path=run/best.ckpt", "--images=imagesTs", "--out=out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["c7.png", "c8.png"]
    expected = Predictor.from_checkpoint("run/best.ckpt")(["imagesTs/c7_0000.png", "imagesTs/c7_0001.png"])
    np.testing.assert_array_equal(Image.open("out/c7.png"), expected)
    np.testing.assert_array_equal(Image.open("out/c7.png").convert("RGB"), PALETTE[expected])
    scores = json.loads(ordseg("evaluate", "out", "labelsTs", "--config", config, "--json"))
    assert scores["dice"] == pytest.approx(read_json("run/metrics.json")["dice"])

    Path("imagesTs/c8_0001.png").unlink()
    error = ordseg("predict", "--ckpt_path=run/best.ckpt", "--images=imagesTs/c*.png", "--out=again", fails=True)
    assert "c8_0000.png: its image lacks the channel 0001" in error
    assert Path("again/c7.png").exists()


@pytest.mark.parametrize("pattern", ["{case}_w{channel}.png", "{channel}/{case}.png", "{case}/t{channel}.png"])
def test_channels_are_put_together_by_the_pattern_of_training(ordseg, tmp_path, pattern):
    files = {
        k: [tmp_path / "images" / pattern.format(case=f"a_{k}", channel=channel) for channel in (1, 2)]
        for k in range(6)
    }
    for k, paths in files.items():
        for channel, path in enumerate(paths):
            save(path, photo(rings(k), k)[..., channel])
        save(tmp_path / f"masks/a_{k}.png", GREYS[rings(k)])
    config = tiny_config(tmp_path, images=f"images/{pattern}", masks="masks/{case}.png")
    ordseg("fit", "--config", config, "--out=run", "--trainer.max_epochs=8")
    ordseg("predict", "--ckpt_path=run/best.ckpt", "--images=images", "--out=out", "--indices")
    predictor = Predictor.from_checkpoint("run/best.ckpt")
    for k, paths in files.items():
        np.testing.assert_array_equal(Image.open(f"out/a_{k}.png"), predictor(paths))
