"""What a model's images were like, so that it can refuse one that it would get wrong without any sign."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ordseg.catalog.records import Record
from ordseg.errors import OrdsegError
from ordseg.files.pixel_format import PixelFormat
from ordseg.grid import Grid, Shape, format_shape

Assumption = Literal["same_values", "same_field", "same_pixel_size"]

FAR_OUTSIDE = 2
"""In widths of the range that training saw."""

_NARROWER_THAN_THE_SET, _NARROWER_THAN_ITS_DULLEST = 8, 4  # 12 bits span a sixteenth of 16.
_DULLEST_PERCENT = 10
_OTHER_SIZE = 4  # times the largest side, or of the smallest
_OTHER_FIELD = 1.5  # likewise, where the spacing leaves no doubt


@dataclass(frozen=True)
class Familiar:
    """The values and the sizes of a data set's images.

    Attributes:
        low: The lowest value, in the model's pixel format.
        high: The highest.
        dull_span: The range of values that nine images of ten exceed.
        sides: The least, the median and the greatest length along each axis, in ``unit``. Format 1 did not keep them.
        unit: That of the images' grids.
    """

    low: float
    high: float
    dull_span: float
    sides: tuple[tuple[float, ...], ...] | None = None
    unit: str = "px"

    @classmethod
    def of(cls, records: Sequence[Record], pixels: PixelFormat) -> Self:
        """For images that are converted to ``pixels``."""
        gains = {own: pixels.gain_from(own) for own in {record.pixels for record in records}}
        ranges = np.array([(record.pixels.low, record.pixels.high, gains[record.pixels]) for record in records])
        lows, highs = ranges[:, 0] * ranges[:, 2], ranges[:, 1] * ranges[:, 2]
        lengths = np.sort([np.multiply(grid.shape, grid.spacing) for grid in {each.grid for each in records}], axis=0)
        sides = tuple(tuple(each.tolist()) for each in lengths[[0, len(lengths) // 2, -1]])
        dull_span = np.sort(highs - lows)[len(records) * _DULLEST_PERCENT // 100]
        return cls(float(lows.min()), float(highs.max()), float(dull_span), sides, records[0].grid.unit)

    def scaled(self, gain: float) -> Self:
        """For the same images in another pixel format."""
        return replace(self, low=gain * self.low, high=gain * self.high, dull_span=gain * self.dull_span)

    def check_values(self, low: float, high: float) -> None:
        """Raise if an image's converted values, which run from ``low`` to ``high``, are on another scale."""
        width = self.high - self.low
        is_outside = low < self.low - FAR_OUTSIDE * width or high > self.high + FAR_OUTSIDE * width
        is_narrow = 0 < high - low < min(width / _NARROWER_THAN_THE_SET, self.dull_span / _NARROWER_THAN_ITS_DULLEST)
        if is_outside or is_narrow:
            raise OrdsegError(
                f"its values run from {low:g} to {high:g}, but the model was trained on images from {self.low:g} to "
                f"{self.high:g}; bring it to their scale, or if it is only very dark or bright, "
                "set assume to same_values"
            )

    def shape_for_network(self, grid: Grid, size: Shape, assume: Collection[Assumption]) -> Shape:
        """What to resize an image to, for a model that resized its own to ``size``.

        That is ``size`` if it shows a field like theirs, and otherwise the shape at which its objects are as large.
        """
        if "same_field" in assume or (self.sides is None and "same_pixel_size" not in assume):
            return size
        if self.sides is None:
            raise OrdsegError("the checkpoint does not say how large its images were; cut yours into tiles like them")
        knows_spacing = grid.unit == self.unit != "px"
        least, usual, greatest = np.array(self.sides)
        lengths = np.multiply(grid.shape, grid.spacing)
        margin = _OTHER_FIELD if knows_spacing else _OTHER_SIZE
        is_alike = (lengths <= margin * greatest).all() and (margin * lengths >= least).all()
        if "same_pixel_size" in assume or (knows_spacing and not is_alike):
            return tuple(max(1, round(side)) for side in (lengths / usual * size).tolist())
        if is_alike or grid.unit != self.unit:
            return size
        raise OrdsegError(
            f"it has {format_shape(grid.shape)} pixels, but the model's images had about "
            f"{format_shape(tuple(usual.round().astype(int).tolist()))}. If it shows another field at their pixel "
            "size, set assume to same_pixel_size. If it shows their field at another resolution, set it to same_field"
        )
