"""Masks as they are stored, before anyone says what their values mean.

A grey level and a colour are both one integer, called a code: grey v is v, whether it was stored as one
channel or as three, and any other colour is packed above ``COLOUR``.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from ordseg.errors import OrdsegError, naming
from ordseg.files.formats import read_raster
from ordseg.files.raster import Palette, Raster
from ordseg.grid import Shape
from ordseg.sample import check_finite
from ordseg.scores.counting import Counts, runs

Codes = NDArray[np.int64]

COLOUR = 1 << 40
NO_VALUE = -(2**31)
"""The code of NaN, and of the lowest float, which often stands for it. It is always ignored."""

PATCH = 4
"""A value that fills a square of this side was painted on purpose, and is no stray."""

_MOST_STRAY_VALUES = 8


@dataclass(frozen=True)
class Mask:
    """A mask's codes as runs of equal values, which is small and quick to count.

    Attributes:
        path: Its file.
        shape: Its height and width.
        values: The code of each run, row by row.
        lengths: The pixels of each run.
        palette: The colours of a palette file, whose values are indices.
        one_bit: Its values only say yes or no.
        lossy: Compression has changed its values.
        no_data: The code that its file declares as no data.
    """

    path: Path
    shape: Shape
    values: Codes
    lengths: Counts
    palette: Palette | None = None
    one_bit: bool = False
    lossy: bool = False
    no_data: int | None = None

    @property
    def shown(self) -> Codes:
        """The runs as a viewer shows them: a palette file's colours, not its indices."""
        if self.palette is None:
            return self.values
        return np.where(self.values < 0, self.values, colour_codes(self.palette)[self.values.clip(min=0)])

    @property
    def stretched(self) -> bool:
        """Whether it holds 8-bit values that were stretched to 16."""
        return bool(256 <= self.values.max() < COLOUR and not (self.values % 257).any())

    def paint(self, per_run: NDArray[Any]) -> NDArray[Any]:
        """An array of the mask's shape, from one value per run."""
        return np.repeat(per_run, self.lengths).reshape(self.shape)

    def without_no_data(self) -> "Mask":
        """The same mask with ``NO_VALUE`` in place of the value that its file declares as no data."""
        if self.no_data is None:
            return self
        return replace(self, values=np.where(self.values == self.no_data, NO_VALUE, self.values), no_data=None)

    def is_exact(self, is_solid: NDArray[np.bool_]) -> bool:
        """Whether its values are as they were painted, given which of them fill a patch.

        A mask that was once a JPEG, or was resized smoothly, has a haze of many scattered values.
        """
        solid = int(is_solid.sum())
        return not self.lossy and len(is_solid) - solid <= max(_MOST_STRAY_VALUES, solid)


def mask_of_array(path: Path, values: NDArray[Any]) -> Mask:
    """The mask of one number per pixel, which has been taken from ``path``."""
    codes, lengths = runs(_whole_numbers(values, path).ravel())
    return Mask(path, values.shape, codes.astype(np.int64), lengths, one_bit=values.dtype == bool)


def read_mask(path: Path) -> Mask:
    """Read a mask without converting it."""
    return mask_of_raster(path, read_raster(path))


def mask_of_raster(path: Path, stored: Raster) -> Mask:
    """The mask of a picture in grey or in colour."""
    raster = stored if stored.alpha is None or stored.alpha.all() else _on_black(stored, stored.alpha, path)
    pixels, no_data = _whole_numbers(raster.pixels, path), stored.no_data

    if pixels.shape[2] == 3 and pixels.dtype == np.uint8:
        red, green, blue = pixels.reshape(-1, 3).T
        packed, lengths = runs(red.astype(np.uint32) << 16 | green.astype(np.uint16) << 8 | blue)
        values = colour_codes(coordinates(packed.astype(np.int64) + COLOUR))
    elif pixels.shape[2] == 1 or (pixels == pixels[..., :1]).all():
        values, lengths = runs(pixels[..., 0].ravel())
    else:
        raise OrdsegError(f"{path}: it has {pixels.shape[2]} {pixels.dtype} channels; save as grey or 8-bit RGB")
    mask = Mask(
        path,
        pixels.shape[:-1],
        values.astype(np.int64),
        lengths,
        raster.palette,
        one_bit=pixels.dtype == bool,
        lossy=stored.is_lossy,
        no_data=int(no_data) if no_data is not None and no_data.is_integer() and abs(no_data) < 2**32 else None,
    )
    if stored.has_data is None:
        return mask
    values, lengths = runs(np.where(stored.has_data, mask.paint(mask.values), NO_VALUE).ravel())
    return replace(mask, values=values, lengths=lengths)


def _on_black(raster: Raster, alpha: NDArray[Any], path: Path) -> Raster:
    """The mask with 0 wherever it is fully transparent."""
    shown = raster.pixels if raster.palette is None else raster.palette[raster.pixels[..., 0]]
    if (shown == shown[0, 0]).all() or (alpha.any() and not shown[alpha > 0].any()):
        return Raster(alpha[..., None])  # only the alpha channel was drawn on
    if not alpha.any():
        return raster  # an alpha channel that was never filled in
    if raster.palette is not None:
        palette = raster.palette.copy()
        palette[raster.pixels[alpha == 0]] = 0
        return Raster(raster.pixels, palette=palette)
    if np.count_nonzero(~shown.any(axis=2) & (alpha > 0)) > 0.01 * alpha.size:
        raise OrdsegError(f"{path}: it has both black and transparent areas; fill one with a colour of its own")
    return Raster(shown * (alpha > 0)[..., None])


def foreground(mask: Mask) -> NDArray[np.bool_]:
    """The bright part of a file that shows one class, cut halfway between darkest and brightest."""
    brightness = coordinates(mask.shown).max(axis=1).clip(min=0)
    darkest = brightness.min() if np.ptp(brightness) else 0
    return mask.paint(brightness > (brightness.max() + darkest) / 2)


def solid_values(index: NDArray[Any], count: int) -> NDArray[np.bool_]:
    """Which of the ``count`` values in an ``(H, W)`` array fill a square of side ``PATCH`` somewhere."""
    low = high = index
    for shift in (1, PATCH // 2):
        for _axis in range(2):
            low, high = np.minimum(low[shift:], low[:-shift]).T, np.maximum(high[shift:], high[:-shift]).T
    is_solid = np.zeros(count, dtype=bool)
    is_solid[low[low == high]] = True
    return is_solid


def colour_codes(rgb: NDArray[Any]) -> Codes:
    """The codes of ``(n, 3)`` colours."""
    red, green, blue = rgb.astype(np.int64).T
    return np.asarray(np.where((red == green) & (green == blue), red, COLOUR | red << 16 | green << 8 | blue))


def coordinates(codes: Codes) -> Codes:
    """``(n, 3)`` red, green and blue of each code."""
    return np.where(codes[:, None] >= COLOUR, codes[:, None] >> np.array([16, 8, 0]) & 255, codes[:, None])


def distances(codes: Codes, others: Codes) -> Codes:
    """``[code, other]``: the largest difference in any channel."""
    return np.asarray(np.abs(coordinates(codes)[:, None] - coordinates(others)).max(axis=2))


def parse_code(value: int | str) -> int:
    """The code of a number, or of a colour such as ``"#ff8000"`` or ``"rgb(255, 128, 0)"``."""
    if isinstance(value, int | np.integer) or (isinstance(value, str) and value.lstrip("-").isdigit()):
        return int(value)
    try:
        return int(colour_codes(np.array([ImageColor.getrgb(value)[:3]]))[0])
    except (ValueError, TypeError, AttributeError):
        raise OrdsegError(
            f'{value!r} is no mask value; write a whole number, or a quoted colour such as "#ff8000"'
        ) from None


def format_code(code: int) -> int | str:
    """A code as users write it."""
    return f"#{code - COLOUR:06x}" if code >= COLOUR else int(code)


def _whole_numbers(pixels: NDArray[Any], path: Path) -> NDArray[Any]:
    if pixels.dtype.kind != "f":
        return pixels
    pixels = np.where(np.isnan(pixels), NO_VALUE, pixels.astype(np.promote_types(pixels.dtype, np.float32)))
    with naming(path):
        check_finite(pixels)
    if (pixels != pixels.round()).any():
        raise OrdsegError(
            f"{path}: it holds fractions, not labels; if it is a soft map, set `threshold`, "
            "and otherwise save each class as a whole number, and resize with nearest neighbour"
        )
    return np.where(np.abs(pixels) < 2**31, pixels, NO_VALUE)
