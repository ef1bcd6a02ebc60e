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
        ("a.tif", lambda path: tifffile.imwrite(path, np.full((4, 6), np.inf)), "24 values are not finite"),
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


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bits", [12, 16])
def test_jpeg_2000_and_ppm_keep_their_values(tmp_path, channels, bits):
    values = np.ascontiguousarray(DEEP[..., :channels] << (bits - 12))
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(values.squeeze(), level=0, bitspersample=bits))
    header = f"P{5 if channels == 1 else 6}\n# a comment\n56 40\n{2**bits - 1}\n".encode()
    (tmp_path / "a.ppm").write_bytes(header + values.astype(">u2").tobytes())
    for name in ("a.jp2", "a.ppm"):
        np.testing.assert_array_equal(read_image(tmp_path / name), values)


def test_pgm_labels_are_not_stretched(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 56 40 2\n" + rings().tobytes())
    (tmp_path / "b.pgm").write_text("P2\n56 40\n2\n" + " ".join(map(str, rings().ravel())) + "\n")
    for name in ("a.pgm", "b.pgm"):
        np.testing.assert_array_equal(read_image(tmp_path / name)[..., 0], rings())


@pytest.mark.parametrize("array", [DEEP, DEEP.transpose(2, 0, 1), np.asfortranarray(DEEP).astype(">u2")])
def test_an_array_has_its_channels_along_the_short_axis(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(read_image(tmp_path / "a.npy"), DEEP)


def test_an_array_of_objects_is_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", {"masks": rings()})
    with pytest.raises(OrdsegError, match="no plain array"):
        read_image(tmp_path / "a.npy")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_display_table_colours_nothing_and_min_is_white_is_no_negative(tmp_path, dtype):
    white = np.iinfo(dtype).max
    values, ramp = RGB[..., :1].astype(dtype), np.linspace(0, 65535, white + 1)
    fire = np.stack([(2 * ramp).clip(max=65535), ramp, ramp[::-1] / 2]).astype(np.uint16)
    tifffile.imwrite(tmp_path / "table.tif", values[..., 0], photometric="palette", colormap=fire)
    tifffile.imwrite(tmp_path / "negative.tif", white - values[..., 0], photometric="miniswhite")
    for name in ("table.tif", "negative.tif"):
        np.testing.assert_array_equal(read_image(tmp_path / name), values)


@pytest.mark.parametrize("suffix", ["png", "gif", "tif"])
def test_the_palette_of_a_photograph_is_its_colours(tmp_path, suffix):
    picture = Image.fromarray(RGB).quantize(256)
    np.testing.assert_array_equal(read_image(save(tmp_path / f"a.{suffix}", picture)), picture.convert("RGB"))


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("compression", ["jpeg", "zlib"])
def test_overviews_are_no_volume_whatever_the_file_is_called(tmp_path, name, compression):
    smooth = photo(rings(), noise=0)
    with tifffile.TiffWriter(tmp_path / name) as file:
        for step in (1, 2, 4):
            file.write(smooth[::step, ::step], compression=compression, subfiletype=int(step > 1), metadata=None)
    assert np.abs(read_image(tmp_path / name).astype(int) - smooth).mean() < (4 if compression == "jpeg" else 1e-9)


def test_ycbcr_becomes_rgb(tmp_path):
    read = read_image(save(tmp_path / "a.tif", Image.fromarray(RGB).convert("YCbCr")))
    assert np.abs(read.astype(int) - RGB).max() <= 3
