"""Images as ``(H, W, C)`` arrays of uint8, uint16 or float32, and the one format that a set shares."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.files.decode import MAX_CHANNELS, decode

Pixels = NDArray[Any]

_DTYPES = ("uint8", "uint16", "float32")
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def read_image(path: Path) -> Pixels:
    """The image without its alpha channel, at its full bit depth."""
    stored = decode(path)
    if stored.palette is not None:
        return np.asarray(stored.palette[stored.pixels[..., 0]])
    return as_image(stored.pixels)


def as_image(array: NDArray[Any]) -> Pixels:
    """Any ``(H, W)`` or ``(H, W, C)`` array in one of the three types, with its values unchanged."""
    if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > MAX_CHANNELS:
        raise OrdsegError(f"expected an (H, W) or (H, W, C) image, channels last, not shape {array.shape}")
    array = np.atleast_3d(array)
    if array.dtype == bool:
        return array.astype(np.uint8) * np.uint8(255)
    return np.ascontiguousarray(array, dtype=array.dtype.name if array.dtype.name in _DTYPES else np.float32)


@dataclass(frozen=True)
class PixelFormat:
    """The channels, type and range of an image, or of all the images that a network learnt from."""

    channels: int
    dtype: str
    low: float
    high: float

    @classmethod
    def of(cls, image: Pixels) -> Self:
        """The format of one image."""
        low, high = (0, 255) if image.dtype == np.uint8 else (image.min(), image.max())
        return cls(image.shape[2], image.dtype.name, float(low), float(high))

    @classmethod
    def shared_by(cls, formats: Collection["PixelFormat"]) -> Self:
        """The widest of the formats, to which the others are converted."""
        dtype = max((each.dtype for each in formats), key=_DTYPES.index)
        widest = [each for each in formats if each.dtype == dtype]
        channels = max(each.channels for each in formats)
        return cls(channels, dtype, min(each.low for each in widest), max(each.high for each in widest))

    @property
    def white(self) -> int | None:
        """The value of full brightness, where type and range tell it. 12 bits in 16 do not."""
        if self.dtype == "uint16":
            return 65535 if self.high >= 2**14 else None
        return next((white for white in (1, 255) if self.low >= 0 and self.high <= white), None)

    def gain_from(self, source: "PixelFormat") -> float:
        """The factor that brings values of ``source`` to this format; an error where that is a guess."""
        if source.channels != self.channels and {source.channels, self.channels} != {1, 3}:
            raise OrdsegError(
                f"it has {source.channels} channels where {self.channels} are needed; save all images alike"
            )
        # Floats of one set share their scale, unless some plainly run to 1 and others to 255.
        two_scales = {source.white, self.white} == {1, 255} and max(source.high, self.high) >= 128
        if source.dtype == self.dtype and not two_scales:
            return 1
        if source.white is None or self.white is None:
            raise OrdsegError(
                f"its values are {source} where {self} is needed, and the scale between the two is unknown; "
                "save all images with one bit depth"
            )
        return self.white / source.white

    def convert(self, image: Pixels) -> Pixels:
        """``image`` in this format."""
        fits = image.shape[2] == self.channels and image.dtype == self.dtype
        gain = 1 if fits and self.dtype != "float32" else self.gain_from(PixelFormat.of(image))
        if fits and gain == 1:
            return image
        values = image.astype(np.float32) * gain
        if image.shape[2] > self.channels:
            values = values @ _LUMA[:, None]
        values = np.broadcast_to(values, (*image.shape[:2], self.channels))
        return np.ascontiguousarray(values if self.dtype == "float32" else values.round(), dtype=self.dtype)

    def __str__(self) -> str:
        return f"{self.dtype} from {self.low:g} to {self.high:g}"
