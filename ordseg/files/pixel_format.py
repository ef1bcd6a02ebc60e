"""The channels, type and range of images, and the factor between two of those formats."""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.sample import PIXEL_TYPES, Pixels


class PixelFormat(NamedTuple):
    """The channels, type and range of an image, or of all the images that a network learnt from.

    Grey and RGB images stand in for each other, unless the channels are ``separate``: each a file, and no colour.
    """

    channels: int
    dtype: str
    low: float
    high: float
    separate: bool = False

    @classmethod
    def of(cls, image: Pixels) -> Self:
        """The format of one ``(C, *spatial)`` image."""
        low, high = (0, 255) if image.dtype == np.uint8 else (image.min(), image.max())
        return cls(len(image), image.dtype.name, float(low), float(high))

    @classmethod
    def shared_by(cls, formats: Collection["PixelFormat"]) -> Self:
        """The widest of the formats, to which the others are converted."""
        dtype = max((each.dtype for each in formats), key=PIXEL_TYPES.index)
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
        grey_and_rgb = {source.channels, self.channels} == {1, 3} and not (self.separate or source.separate)
        if source.channels != self.channels and not grey_and_rgb:
            remedy = "give all its files, as a list to a Predictor" if self.separate else "save all images alike"
            raise OrdsegError(f"it has {source.channels} channels where {self.channels} are needed; {remedy}")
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

    def includes(self, source: "PixelFormat") -> bool:
        """Whether images of ``source`` are in this format as they are."""
        same_kind = source.channels == self.channels and source.dtype == self.dtype
        return same_kind and (self.dtype != "float32" or self.gain_from(source) == 1)

    def __str__(self) -> str:
        return f"{self.dtype} from {self.low:g} to {self.high:g}"
