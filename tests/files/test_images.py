import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from ordseg.errors import OrdsegError
from ordseg.files.images import read_image, read_sample
from tests.helpers import photo, rings, save

RGB = photo(rings())
DEEP = np.random.default_rng(0).integers(0, 4096, (40, 56, 5), dtype=np.uint16)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGB", "png"), ("RGBA", "png"), ("RGBA", "tif"), ("CMYK", "tif"), ("RGB", "bmp")]
)
def test_colour_modes_give_the_same_pixels(tmp_path, mode, suffix):
    np.testing.assert_array_equal(read_image(save(tmp_path / f"a.{suffix}", Image.fromarray(RGB).convert(mode))), RGB)


@pytest.mark.parametrize("channels", [1, 3])
def test_16_bit_png_keeps_its_low_bits(tmp_path, channels):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.ascontiguousarray(DEEP[..., :channels]).squeeze()))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), DEEP[..., :channels])


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (DEEP, {}),
        (DEEP[..., :4], {}),
        (DEEP[..., :2], {"planarconfig": "contig"}),
        (DEEP.transpose(2, 0, 1), {"imagej": True, "metadata": {"axes": "CYX"}}),
        (DEEP[..., :1].astype(np.float32), {"byteorder": ">"}),
    ],
)
def test_tiff_channels(tmp_path, array, options):
    tifffile.imwrite(tmp_path / "a.tif", array, **options)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), DEEP[..., : min(array.shape)])


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    turned = read_image(save(tmp_path / "a.jpg", np.rot90(RGB), exif=exif, quality=100, subsampling=0))
    assert np.abs(turned.astype(int) - RGB).max() < 6


def _huge_png(path):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 40_000, 30_000, 8, 0, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.png", lambda path: path.write_bytes(save(path, RGB).read_bytes()[:900]), "truncated"),
        ("a.jpg", lambda path: path.write_bytes(save(path, RGB).read_bytes()[:-300]), "truncated"),
        ("a.png", lambda path: path.write_text("hello"), "not a readable image"),
        ("a.tif", lambda path: tifffile.imwrite(path, np.full((4, 6), np.inf)), "24 values are infinite"),
        ("a.tif", lambda path: tifffile.imwrite(path, DEEP.transpose(2, 0, 1)), "volumes are not read yet"),
        ("a.nii.gz", lambda path: path.write_text(""), "volumes are not read yet"),
        ("a.png", _huge_png, "limit of 400,000,000 pixels"),
    ],
)
def test_bad_files_are_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(OrdsegError, match=f"{name}: .*{message}"):
        read_image(tmp_path / name)


def test_an_image_may_come_from_several_files(tmp_path):
    paths = [save(tmp_path / "rgb.png", RGB), save(tmp_path / "grey.tif", RGB[..., 1])]
    sample = read_sample(paths)
    np.testing.assert_array_equal(sample.image, RGB.transpose(2, 0, 1)[[0, 1, 2, 1]])
    assert sample.grid.shape == (40, 56)


@pytest.mark.parametrize(("other", "message"), [(RGB[:30], "its size is 56x30"), (DEEP[..., 0], "it holds uint16")])
def test_the_files_of_one_image_must_agree(tmp_path, other, message):
    with pytest.raises(OrdsegError, match=f"b.png: {message}"):
        read_sample([save(tmp_path / "a.png", RGB), save(tmp_path / "b.png", other)])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_like_a_png(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    tifffile.imwrite(tmp_path / "a.tif", RGB, extratags=[(274, 3, 1, orientation, True)])
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), read_image(save(tmp_path / "a.png", RGB, exif=exif)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_png_is_turned_as_pillow_shows_it(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(tmp_path / "a.png", RGB, exif=exif, transparency=(1, 2, 3))
    np.testing.assert_array_equal(read_image(path), ImageOps.exif_transpose(Image.open(path)))


def test_an_interlaced_16_bit_png_keeps_its_low_bits(tmp_path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    one_pixel = chunk(b"IDAT", zlib.compress(b"\0" + struct.pack(">3H", 1000, 2000, 3000)))
    header = chunk(b"IHDR", struct.pack(">2I5B", 1, 1, 16, 2, 0, 0, 1))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + one_pixel + chunk(b"IEND", b""))
    assert read_image(tmp_path / "a.png").tolist() == [[[1000, 2000, 3000]]]
