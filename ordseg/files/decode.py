"""A file's pixels as stored, turned the way that a viewer shows them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from ordseg.errors import OrdsegError

MAX_PIXELS = 20_000 * 20_000
MAX_CHANNELS = 32
TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".jp2", ".pgm", ".ppm", *TIFF_SUFFIXES)
LOSSY_SUFFIXES = (".jpg", ".jpeg")
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".dcm", ".dicom", ".nrrd", ".mha", ".mhd")

# Pillow's own limit would refuse ordinary slide and satellite images.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

_AS_STORED = (0, 1, 2)  # TIFF's two kinds of grey, and RGB. Inverting "min is white" would swap labels.
_VOLUME = "volumes are not read yet; save each slice as an image"
_TOO_LARGE = f"it has more than the limit of {MAX_PIXELS:,} pixels; cut it into tiles"


@dataclass(frozen=True)
class Stored:
    """``(H, W, C)`` colour values, with the alpha channel and the palette, if any, kept apart."""

    pixels: NDArray[Any]
    alpha: NDArray[Any] | None = None
    palette: NDArray[np.uint8] | None = None


def decode(path: Path) -> Stored:
    """Read an image or a mask. Every failure is an error that names the file."""
    try:
        if path.name.lower().endswith(VOLUME_SUFFIXES):
            raise OrdsegError(_VOLUME)
        stored = _decode_tiff(path) if path.suffix.lower() in TIFF_SUFFIXES else _decode_with_pillow(path)
        if stored.pixels.dtype.kind == "f" and not np.isfinite(stored.pixels).all():
            count = np.count_nonzero(~np.isfinite(stored.pixels))
            raise OrdsegError(f"{count:,} values are not finite (NaN or infinite); replace them by numbers")
    except OrdsegError as error:
        raise OrdsegError(f"{path}: {error}") from None
    except Image.DecompressionBombError:
        raise OrdsegError(f"{path}: {_TOO_LARGE}") from None
    except FileNotFoundError:
        raise OrdsegError(f"{path}: no such file") from None
    except UnidentifiedImageError:
        raise OrdsegError(f"{path}: not a readable image; export it again or remove it") from None
    except Exception as error:  # Each codec has its own ways to fail.
        raise OrdsegError(f"{path}: truncated or damaged ({error}); copy or export it again") from None
    return stored


def _decode_with_pillow(path: Path) -> Stored:
    with Image.open(path) as file:
        if file.width * file.height > MAX_PIXELS:
            raise OrdsegError(_TOO_LARGE)
        # The further frames of a phone's JPEG are only previews.
        if file.format != "MPO" and getattr(file, "n_frames", 1) > 1:
            raise OrdsegError(f"it holds several frames, and {_VOLUME}")
        if file.format == "PNG" and file.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B"):
            import imagecodecs  # Pillow would keep only the high bytes.

            return _split_alpha(imagecodecs.png_decode(path.read_bytes()))
        file.load()
        ImageOps.exif_transpose(file, in_place=True)
        image = file.convert("RGB") if file.mode in ("CMYK", "YCbCr", "LAB", "HSV") else file
        pixels = np.atleast_3d(np.asarray(image))
        if image.mode == "1":
            return Stored(pixels.view(np.uint8) > 0)  # Pillow's true is the byte 255, which is no valid bool
        if image.mode not in ("P", "PA"):
            return _split_alpha(pixels)
        colours = np.array(image.getpalette("RGB"), dtype=np.uint8).reshape(-1, 3)
        alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
        return Stored(pixels[..., :1], alpha, np.pad(colours, ((0, 256 - len(colours)), (0, 0))))


def _split_alpha(pixels: NDArray[Any]) -> Stored:
    return Stored(pixels[..., :-1], pixels[..., -1]) if pixels.shape[-1] in (2, 4) else Stored(pixels)


def _decode_tiff(path: Path) -> Stored:
    import tifffile

    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        page, axes, shape = series.keyframe, series.axes, series.shape
        if page.photometric not in _AS_STORED:
            return _decode_with_pillow(path)
        if axes == "QYX" and shape[2] <= MAX_CHANNELS and shape[2] < min(shape[:2]):
            axes = "YXC"  # an (H, W, C) array that was saved without naming its axes
        further = [axis for axis, size in zip(axes, shape, strict=True) if axis not in "YX" and size > 1]
        if further not in ([], ["C"], ["S"]) or any(other.shape == shape for other in file.series[1:]):
            raise OrdsegError(
                f"it is a stack of shape {shape}, and {_VOLUME} (if these are channels, save with axes CYX)"
            )
        height, width = shape[axes.index("Y")], shape[axes.index("X")]
        if height * width > MAX_PIXELS:
            raise OrdsegError(_TOO_LARGE)
        pixels = np.moveaxis(series.asarray(), (axes.index("Y"), axes.index("X")), (0, 1))
        pixels = _upright(pixels.reshape(height, width, -1), int(page.tags.valueof("Orientation", 1)))
        # Writers call any fourth channel alpha, so only one that is mostly opaque is surely not data.
        is_alpha = page.extrasamples and page.extrasamples[-1] and pixels.dtype.kind == "u"
        if is_alpha and (pixels[..., -1] == np.iinfo(pixels.dtype).max).mean() > 0.5:
            return _split_alpha(pixels)
        return Stored(pixels)


def _upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Apply an EXIF orientation."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
