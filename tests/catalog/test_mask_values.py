"""Which values are classes, and which only look like them."""

import json

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from tests.helpers import layers, photo, rings, save

COUNT = 8


def write_masks(root, mask_of, **tiff):
    (root / "masks").mkdir()
    for k in range(COUNT):
        mask = mask_of(k)
        save(root / f"images/{k}.png", photo(rings(k, mask.shape), k))
        tifffile.imwrite(root / f"masks/{k}.tif", mask, **tiff)
    return root


def counted(ordseg, root, *options):
    found = json.loads(ordseg("inspect", root, "--json", *options))
    return {tuple(each["values"]): each["pixels"] for each in found["classes"]}, found["ignore"]


def counts_of(masks, without=()):
    values, counts = np.unique(masks, return_counts=True)
    return {
        (value,): count for value, count in zip(values.tolist(), counts.tolist(), strict=True) if value not in without
    }


def objects(k, count):
    """Squares on a grid, numbered from 1."""
    chosen = np.random.default_rng(k).permutation(35).reshape(5, 7) < count
    return ndimage.label(np.kron(chosen, np.pad(np.ones((6, 6)), 1)))[0].astype(np.uint16)


@pytest.mark.parametrize(
    ("mask_of", "ignored"),
    [
        (lambda k: np.uint8([11, 41 + k % 3, 90 + 5 * (k % 2)])[rings(k)], []),
        (lambda k: np.uint16([111, 211 + k % 2, 512])[rings(k)], []),
        (lambda k: np.uint8([0, 1, 2] if k % 2 else [0, 104, 150])[rings(k)], []),
        (lambda k: np.uint8([11, 70, 255] if k % 2 else [11, 70, 72])[rings(k)], [255]),
        (lambda k: rings(k) if k % 4 == 0 else np.full((40, 56), 255, np.uint8), [255]),
        (lambda k: rings(k) + 1 if k % 4 == 0 else np.full((40, 56), 255, np.uint8), [255]),
        (lambda k: np.uint8([0, 128, 255])[rings(k).clip(max=1 + k % 2)], []),
        (lambda k: np.digitize(np.indices((60, 80))[0], np.arange(5, 55, 5) + k % 3).astype(np.uint8), []),
        (layers, []),
    ],
)
def test_exact_values_are_classes(ordseg, tmp_path, mask_of, ignored):
    expected = counts_of([mask_of(k) for k in range(COUNT)], without=ignored)
    assert counted(ordseg, write_masks(tmp_path, mask_of)) == (expected, ignored)


@pytest.mark.parametrize("yes", [1, 255])
def test_one_bit_files_mix_with_any(ordseg, tmp_path, yes):
    write_masks(tmp_path, lambda k: rings(k) > 0 if k % 2 else np.uint8(yes) * (rings(k) > 0))
    assert counted(ordseg, tmp_path)[0] == counts_of([yes * (rings(k) > 0) for k in range(COUNT)])


@pytest.mark.parametrize(
    ("mask_of", "message"),
    [
        (lambda k: objects(k, 2 + k), "number each object"),
        (lambda k: objects(k, 20), "number each object"),
        (lambda k: np.where(objects(k, 4), objects(k, 4) + 1000 + 4 * k, 0), "number each object"),
        (lambda k: np.uint8([0, 127, 255] if k % 3 else [0, 255, 255])[rings(k)], "scaled one by one"),
        (lambda k: (layers(k).clip(max=3 + k % 2) / (3 + k % 2) * 255).astype(np.uint8), "scaled one by one"),
        (lambda k: np.where(objects(k, 9) == 3, 0, 10 * objects(k, 9)), "number each object"),
        (lambda k: np.where(objects(k, 9), objects(k, 9), np.uint16(255) * (np.arange(56) < 8)), "one value for all"),
        (lambda k: np.uint8([0, 100 + k % 2, 255])[rings(k)], "--ignore none for the first"),
        (lambda k: np.uint8(254 + k % 2) * (rings(k) > 0), "nearly equal and never share a mask"),
        (lambda k: np.uint8([0, 1, 2] if k % 2 else [0, 255, 255])[rings(k)], "two kinds"),
        (lambda k: np.uint8([0, 1, 2] if k % 2 else [0, 128, 255])[rings(k)], "two kinds"),
    ],
)
def test_what_only_looks_like_classes_is_refused_without_harmful_advice(ordseg, tmp_path, mask_of, message):
    error = ordseg("inspect", write_masks(tmp_path, mask_of), fails=True)
    assert message in error
    assert "--order 0" not in error


def test_a_threshold_of_0_makes_one_class_of_all_objects(ordseg, tmp_path):
    write_masks(tmp_path, lambda k: objects(k, 20))
    assert sorted(counted(ordseg, tmp_path, "--threshold=0")[0].values()) == [
        20 * 36 * COUNT,
        (40 * 56 - 20 * 36) * COUNT,
    ]


@pytest.mark.parametrize(
    ("dtype", "value"), [(np.uint8, 9), (np.int16, -9999), (np.float32, np.nan), (np.float32, -3.4e38)]
)
def test_no_data_in_a_mask_is_ignored(ordseg, tmp_path, dtype, value):
    strip = np.arange(56) < 5
    write_masks(tmp_path, lambda k: np.where(strip, dtype(value), rings(k)), extratags=[(42113, "s", 0, str(value))])
    assert counted(ordseg, tmp_path)[0] == counts_of([rings(k)[:, 5:] for k in range(COUNT)])


def test_0_as_no_data_is_the_users_choice(ordseg, tmp_path):
    write_masks(tmp_path, rings, extratags=[(42113, "s", 0, "0")])
    masks = [rings(k) for k in range(COUNT)]
    assert "--ignore none" in ordseg("inspect", tmp_path, fails=True)
    assert counted(ordseg, tmp_path, "--ignore=none")[0] == counts_of(masks)
    assert counted(ordseg, tmp_path, "--ignore=0")[0] == counts_of(masks, without=[0])
