import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

from ordseg.data import FolderDataModule, SplitRule
from ordseg.errors import DataError, OrdsegError
from tests.helpers import CLASSES, GREYS, photo, rings, save, write_folder


def ready(root, classes=CLASSES, **options):
    data = FolderDataModule(root, classes, **options)
    data.setup("fit")
    return data


def everything(data):
    batches = [batch for split in ("train", "val", "test") for batch in data.whole_images(split)]
    return {
        n: (i, m) for batch in batches for n, i, m in zip(batch["name"], batch["image"], batch["mask"], strict=True)
    }


def test_training_is_resized_integers_and_testing_is_untouched(folder):
    data = ready(folder, size=(16, 24), batch_size=3)
    batches = list(data.train_dataloader())
    assert {(batch["image"].shape, batch["image"].dtype) for batch in batches} == {((3, 3, 16, 24), torch.uint8)}
    assert {name for batch in batches for name in batch["name"]} == set(data.file_lists()["train"])
    image, mask = everything(data)["003"]
    np.testing.assert_array_equal(mask, rings(3))
    np.testing.assert_array_equal(image.permute(1, 2, 0), photo(rings(3), 3))


def test_crops_cover_the_area_and_are_padded_with_ignored_pixels(folder):
    batches = list(ready(folder, crop=(48, 16), batch_size=5).train_dataloader())
    assert len(batches) == 10 * 3 / 5
    assert (batches[0]["mask"][:, 40:] == 255).all()
    assert (batches[0]["mask"][:, :40] != 255).all()


def test_streaming_with_workers_gives_the_cached_batches(folder):
    loaders = (
        ready(folder, size=24, **options).train_dataloader() for options in ({}, {"cache_gb": 0, "num_workers": 1})
    )
    for cached, streamed in zip(*loaders, strict=True):
        assert torch.equal(cached["image"], streamed["image"])
        assert torch.equal(cached["mask"], streamed["mask"])


@pytest.mark.parametrize(("dtype", "gain", "offset"), [(np.uint16, 16, 0), (np.uint16, 257, 0), (np.float32, 1e-3, -5)])
def test_statistics_are_the_training_images_own(tmp_path, dtype, gain, offset):
    write_folder(tmp_path)
    images = {}
    for path in list((tmp_path / "images").iterdir()):
        images[path.stem] = (np.asarray(Image.open(path)).astype(float) * gain + offset).astype(dtype)
        tifffile.imwrite(path.with_suffix(".tif"), images[path.stem], photometric="rgb")
        path.unlink()
    data = ready(tmp_path)
    train = np.array([images[name] for name in data.file_lists()["train"]], dtype=float).reshape(-1, 3)
    assert data.spec.mean == pytest.approx(train.mean(axis=0))
    assert data.spec.std == pytest.approx(train.std(axis=0), rel=1e-5)
    assert next(iter(data.train_dataloader()))["image"].numpy().dtype == dtype


def test_mixed_sizes_and_modes_make_one_set(tmp_path):
    write_folder(tmp_path, labels=lambda k: rings(k, (40 + k % 3, 56)))
    grey = photo(rings(0))[..., 0]
    save(tmp_path / "images/000.png", grey)
    np.testing.assert_array_equal(everything(ready(tmp_path))["000"][0], [grey] * 3)


def test_binary_files_per_class_are_painted_in_order(tmp_path):
    for k in range(5):
        save(tmp_path / f"images/{k}.png", photo(rings(k)))
        save(tmp_path / f"masks/{k}_Core.png", rings(k) == 2)
        save(tmp_path / f"masks/{k}_ring.png", np.uint8(rings(k) > 0))
    np.testing.assert_array_equal(everything(ready(tmp_path, ["background", "ring", "core"]))["4"][1], rings(4))


def test_every_problem_is_listed_before_training(tmp_path):
    write_folder(tmp_path)
    (tmp_path / "masks/000.png").unlink()
    save(tmp_path / "masks/001.png", GREYS[rings()][:30])
    (tmp_path / "images/002.png").write_bytes((tmp_path / "images/002.png").read_bytes()[:500])
    save(tmp_path / "masks/002.png", np.uint8([0, 60, 255])[rings()])
    with pytest.raises(DataError) as caught:
        ready(tmp_path)
    causes = [
        "000.png: it has no mask",
        "001.png: its size is 56x30",
        "002.png: truncated",
        "002.png: undeclared label 60",
    ]
    assert [cause in problem for cause, problem in zip(causes, caught.value.problems, strict=True)] == [True] * 4


def test_an_empty_split_is_refused(tmp_path):
    with pytest.raises(OrdsegError, match="the val split is empty"):
        ready(write_folder(tmp_path, count=2))


def test_a_test_image_may_not_be_used_as_unlabelled(folder):
    with pytest.raises(DataError, match="also a validation or test image"):
        ready(folder, unlabelled=folder / "images")


def test_a_checkpoint_keeps_its_split_when_files_are_added(tmp_path):
    before = ready(write_folder(tmp_path))
    after = ready(write_folder(tmp_path, count=40))
    after.load_state_dict(before.state_dict())
    assert after.file_lists()["test"] == before.file_lists()["test"]
    other_rule = ready(tmp_path, split=SplitRule(seed=1))
    with pytest.raises(OrdsegError, match="the checkpoint was trained on"):
        other_rule.load_state_dict(before.state_dict())


def test_thin_layers_are_cropped_rather_than_shrunk(tmp_path):
    def stripes(k):
        return np.uint8([0] * 9 + [1] + [2] * 9 + [1])[(np.indices((500, 700))[0] + k) % 20]

    spec = ready(write_folder(tmp_path, count=4, labels=stripes)).spec
    assert spec.size is None
    assert spec.crop
