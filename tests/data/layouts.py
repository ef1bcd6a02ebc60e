"""Small folders in each data set's native layout. Each writer returns the labels that one image should get."""

import numpy as np
from PIL import Image

from tests.helpers import photo, rings, save

COUNT = 10
BANDS = np.indices((40, 56))[1] // 8  # 0 to 6, from left to right


def _photo(k):
    return photo(rings(k), k)


def grey_bands(root, greys, subset=False):
    labels = BANDS.clip(max=len(greys) - 1)
    folder = root / "subset" if subset else root
    for k in range(COUNT):
        save(folder / "imgs" / f"{k:03d}.{'JPG' if k % 2 else 'jpg'}", _photo(k))
        save(folder / "masks" / f"{k:03d}.bmp", np.uint8(greys)[labels])
    return "000", labels


def teeth_isbi(root):
    y, x = np.indices((40, 56))
    labels = (np.minimum(np.minimum(y, 39 - y), np.minimum(x, 55 - x)) // 4).clip(max=4)
    folder = root / "v2-TrainingData"
    for n in range(1, COUNT + 1):
        save(folder / f"{n}.bmp", _photo(n)[..., 0])
        save(folder / f"foreground/{n:02d}.jpg", np.uint8(20 + 200 * (labels > 0)))
        for j in (2, 3, 4):
            layer = np.uint8(255 * (labels == j))
            save(folder / f"{n}/{n}_{j}.bmp", layer.repeat(2, 0).repeat(2, 1) if j == 3 else layer)
    return "1", labels


def bdd(root, old=False):
    """Bands of unknown, building, road, road, sidewalk, car and rider; the two road bands are drivable."""
    semantic = np.uint8([255, 2, 0, 0, 1, 13, 12])[BANDS]
    lanes = Image.fromarray(np.uint8([0, 0, 2, 1, 0, 0, 0] if old else [2, 2, 1, 0, 2, 2, 2])[BANDS])
    lanes.putpalette(bytes(range(9, 0, -1)))
    for k in range(COUNT + 2):
        name = f"{'train' if k < COUNT else 'val'}/{k:08x}-0000000a"
        save(root / ("seg/images" if old else "images/10k") / f"{name}.jpg", _photo(k))
        save(root / (f"seg/labels/{name}_train_id.png" if old else f"labels/sem_seg/masks/{name}.png"), semantic)
        # The first frame is in the other split of the 100K set, and so not in the intersection.
        name = name if k else name.replace("train", "val")
        save(
            root / (f"drivable_maps/labels/{name}_drivable_id.png" if old else f"labels/drivable/masks/{name}.png"),
            lanes,
        )
    if old:
        save(root / "seg/images/train/3d581db5-2564fb7e.jpg", np.rot90(_photo(0)))
        save(root / "seg/labels/train/3d581db5-2564fb7e_train_id.png", semantic)
    return "train/00000001-0000000a"


def cityscapes(root):
    """Bands of ego vehicle, static, parking, road, sidewalk, trailer and rider."""
    for k in range(COUNT):
        city = f"city{k // 2}"
        name = f"{'train' if k < 8 else 'val'}/{city}/{city}_{k:06d}_000019"
        save(root / f"leftImg8bit/{name}_leftImg8bit.png", _photo(k + COUNT))
        save(root / f"gtFine/{name}_gtFine_labelIds.png", np.uint8([1, 4, 9, 7, 8, 30, 25])[BANDS])
        save(root / f"gtFine/{name}_gtFine_color.png", _photo(k))
    return "val/city4/city4_000009_000019", np.array([0, 1, 2, 2, 3, 9, 5])[BANDS]


def camvid(root):
    for k, split in enumerate(["train"] * 4 + ["val", "test"]):
        save(root / split / f"video{k}_1.png", _photo(k))
        save(root / f"{split}annot" / f"video{k}_1.png", np.uint8([0, 5, 3, 4, 8, 10, 11])[BANDS])
    return "test/video5_1", np.array([0, 0, 1, 2, 3, 5, 255])[BANDS]
