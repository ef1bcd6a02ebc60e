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

Palette = NDArray[np.uint8]
"""The red, green and blue of each index."""


@dataclass(frozen=True)
class Raster:
    """A picture's values as they are stored, and what its file says about them.

    Attributes:
        pixels: ``(H, W, C)``, upright.
        alpha: The plane that the file declares as alpha.
        palette: The colours that a viewer shows for the values.
        is_colour: The file says that three channels are red, green and blue.
        alpha_may_be_data: The format's writers call any further channel alpha, unless they are told otherwise.
        is_on_a_map: It has a position, so that what is transparent has no data.
        is_lossy: Compression has changed the values.
        inverted_from: The value of black, where the file says that 0 is white.
        no_data: The value that the file declares as no data.
        has_data: ``(H, W)``, where the file keeps a mask of its own that says so.
    """

    pixels: NDArray[Any]
    alpha: NDArray[Any] | None = None
    palette: Palette | None = None
    is_colour: bool = True
    alpha_may_be_data: bool = False
    is_on_a_map: bool = False
    is_lossy: bool = False
    inverted_from: int | None = None
    no_data: float | None = None
    has_data: NDArray[np.bool_] | None = None

    def with_alpha_as_channel(self) -> NDArray[Any]:
        """All the planes, as ``(H, W, C)``."""
        return self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])


def check_pixel_count(pixels: int) -> None:
    """What a reader calls once it has seen a file's header, and before it takes any memory."""
    if pixels > MAX_PIXELS:
        raise OrdsegError(TOO_LARGE)
    claim_room_for(pixels)


def split_alpha(pixels: NDArray[Any]) -> Raster:
    """The raster of a format in which a second or a fourth channel is always alpha."""
    return Raster(pixels[..., :-1], pixels[..., -1]) if pixels.shape[-1] in (2, 4) else Raster(pixels)


def upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Apply an EXIF orientation."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
