import numpy as np
import pytest
import tifffile
from PIL import Image

from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.files.mask_writing import write_mask
from ordseg.files.masks import read_mask
from tests.helpers import GREYS, rings, save

LABELS = rings()
COLOURS = np.uint8([[0, 0, 0], [200, 30, 30], [30, 30, 200]])
COLOUR_NAMES = ["black", "#c81e1e", "rgb(30, 30, 200)"]


def paletted(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.uint8(colours).tobytes())
    return image


def decode(path, classes, ignore=None):
    return LabelCodes.parse(classes, ignore).to_labels(read_mask(path))


FORMS = {
    "indices": (LABELS, [0, 1, 2]),
    "palette by index": (paletted(LABELS, COLOURS), [0, 1, 2]),
    "palette by colour": (paletted(2 - LABELS, COLOURS[::-1]), COLOUR_NAMES),
    "optimised grey palette": (paletted(2 - LABELS, np.repeat(GREYS[::-1], 3)), [0, 128, 255]),
    "grey palette by index": (paletted(LABELS, np.repeat(GREYS, 3)), [0, 1, 2]),
    "greys": (GREYS[LABELS], [0, 128, 255]),
    "half of 255, rounded down": (np.uint8([0, 127, 255])[LABELS], [0, 128, 255]),
    "grey as RGB": (Image.fromarray(GREYS[LABELS]).convert("RGB"), [0, 128, 255]),
    "grey with alpha": (Image.fromarray(GREYS[LABELS]).convert("LA"), [0, 128, 255]),
    "colours": (COLOURS[LABELS], COLOUR_NAMES),
    "colours on transparency": (
        np.uint8([[255, 255, 255, 0], [200, 30, 30, 255], [30, 30, 200, 255]])[LABELS],
        COLOUR_NAMES,
    ),
    "16 bits": (np.uint16([0, 1000, 60000])[LABELS], [0, 1000, 60000]),
    "8 bits stretched to 16": (GREYS[LABELS].astype(np.uint16) * 257, [0, 128, 255]),
    "merged": (np.where(np.arange(56) % 2, LABELS, np.uint8([0, 7, 2])[LABELS]), [0, [1, 7], 2]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_labels(tmp_path, form):
    stored, classes = FORMS[form]
    np.testing.assert_array_equal(decode(save(tmp_path / "m.png", stored), classes).labels, LABELS)


@pytest.mark.parametrize("suffix", ["bmp", "tif"])
@pytest.mark.parametrize("form", ["indices", "palette by index", "colours"])
def test_other_containers(tmp_path, form, suffix):
    stored, classes = FORMS[form]
    np.testing.assert_array_equal(decode(save(tmp_path / f"m.{suffix}", stored), classes).labels, LABELS)


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
@pytest.mark.parametrize("classes", [[0, 1], [0, 255]])
def test_one_bit(tmp_path, classes, suffix):
    np.testing.assert_array_equal(decode(save(tmp_path / f"m.{suffix}", LABELS > 0), classes).labels, LABELS > 0)


def test_a_float_tiff_must_hold_whole_numbers(tmp_path):
    tifffile.imwrite(tmp_path / "m.tif", LABELS.astype(np.float32), compression="lzw")
    np.testing.assert_array_equal(decode(tmp_path / "m.tif", [0, 1, 2]).labels, LABELS)
    tifffile.imwrite(tmp_path / "m.tif", LABELS / 2)
    with pytest.raises(OrdsegError, match="fractions"):
        read_mask(tmp_path / "m.tif")


def test_255_is_ignored_only_if_no_class_claims_it(tmp_path):
    path = save(tmp_path / "m.png", np.uint8([0, 1, 255])[LABELS])
    np.testing.assert_array_equal(decode(path, [0, 1], 255).labels == 255, LABELS == 2)
    path = save(tmp_path / "m.png", np.uint8([0, 255, 255])[LABELS])
    np.testing.assert_array_equal(decode(path, [0, 255], 255).labels, LABELS > 0)


def test_close_strays_join_their_class_and_unclear_ones_are_counted(tmp_path):
    greys, expected = GREYS[LABELS], LABELS.copy()
    greys[0, 0], greys[20, 28], greys[0, 5], expected[0, 5] = 9, 240, 64, 255
    decoded = decode(save(tmp_path / "m.png", greys), [0, 128, 255])
    np.testing.assert_array_equal(decoded.labels, expected)
    assert decoded.unclear == 1


@pytest.mark.parametrize("resample", [Image.Resampling.BOX, Image.Resampling.BILINEAR, Image.Resampling.LANCZOS])
def test_a_blend_never_becomes_the_middle_class(tmp_path, resample):
    sharp = Image.fromarray(np.uint8([0, 255, 255])[rings(shape=(160, 224))])
    decoded = decode(save(tmp_path / "m.png", sharp.resize((112, 80), resample)), [0, 128, 255])
    assert set(np.unique(decoded.labels)) == {0, 2, 255}


@pytest.mark.parametrize(
    ("values", "classes", "message"),
    [
        ([0, 1, 3], [0, 1, 2], f"3 \\({(LABELS == 2).sum()} pixels"),
        ([0, 1, 255], [0, 1, 2], "255 "),
        ([0, 40, 255], [0, 255], "40 "),
        ([0, 1, 1], [0, 255], "1 "),
        ([11, 42, 81], [11, 41, 81], "42 "),
    ],
)
def test_an_undeclared_label_is_named_with_its_count(tmp_path, values, classes, message):
    with pytest.raises(OrdsegError, match=f"m.png: undeclared label {message}"):
        decode(save(tmp_path / "m.png", np.uint8(values)[LABELS]), classes)


@pytest.mark.parametrize("classes", [[0, 128, 255], COLOUR_NAMES, [0, 300, 60000], [[5, 6], 1, 0]])
def test_encoding_is_the_inverse(tmp_path, classes):
    codes = LabelCodes.parse(**LabelCodes.parse(classes).to_dict())
    write_mask(tmp_path / "m.png", LABELS, codes)
    np.testing.assert_array_equal(decode(tmp_path / "m.png", classes).labels, LABELS)


def test_a_tiff_of_booleans_is_not_inverted(tmp_path):
    tifffile.imwrite(tmp_path / "m.tif", LABELS > 0)
    np.testing.assert_array_equal(decode(tmp_path / "m.tif", [0, 255]).labels, LABELS > 0)


@pytest.mark.parametrize(
    ("name", "stored", "classes", "message"),
    [
        ("m.jpg", LABELS, [0, 1, 2], "export masks as PNG"),
        ("m.png", np.uint8(np.indices((40, 56))[0] == 9), [0, 255], "undeclared label 1 "),
        (
            "m.png",
            np.uint8([[0, 0, 0, 0], [0, 0, 0, 255], [255, 0, 0, 255]])[LABELS],
            [0, "red"],
            "black and transparent",
        ),
    ],
)
def test_ambiguous_files_are_refused(tmp_path, name, stored, classes, message):
    with pytest.raises(OrdsegError, match=message):
        decode(save(tmp_path / name, stored), classes)
