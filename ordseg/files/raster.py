"""What the reader of each picture format gives, and the limits that they share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.files.parallel import claim_room_for

MAX_PIXELS = 20_000 * 20_000

NO_VOLUMES = "volumes are not read yet; save each slice as an image"
TOO_LARGE = f"it has more than the limit of {MAX_PIXELS:,} pixels; cut it into tiles"


@dataclass(frozen=True)
class Raster:
    """A picture's ``(H, W, C)`` values as stored, upright, with the alpha channel and the palette kept apart."""

    pixels: NDArray[Any]
    alpha: NDArray[Any] | None = None
    palette: NDArray[np.uint8] | None = None


def check_pixel_count(pixels: int) -> None:
    """What a reader calls once it has seen a file's header, and before it takes any memory."""
    if pixels > MAX_PIXELS:
        raise OrdsegError(TOO_LARGE)
    claim_room_for(pixels)


def split_alpha(pixels: NDArray[Any]) -> Raster:
    """The raster of grey or RGB values, of which a second or a fourth channel is alpha."""
    return Raster(pixels[..., :-1], pixels[..., -1]) if pixels.shape[-1] in (2, 4) else Raster(pixels)


def upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Apply an EXIF orientation."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
