"""An image with its labels and its grid: what every reader gives and every loader takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.grid import Grid, window
from ordseg.order import IGNORE, UNLABELLED
from ordseg.scratch import scratch_zeros

Pixels = NDArray[Any]
"""An image's values, in one of ``PIXEL_TYPES``."""

Labels = NDArray[np.uint8]
"""A class's position in the order for each pixel, or ``IGNORE`` or ``UNLABELLED``."""

PIXEL_TYPES = ("uint8", "uint16", "float32")
MAX_CHANNELS = 32

_PIECE = 2**20


@dataclass(frozen=True)
class Sample:
    """A picture or a volume, in the values of its files, with its labels.

    Args:
        image: ``(C, *grid.shape)`` values of uint8, uint16 or float32.
        labels: ``grid.shape`` labels of uint8.
        grid: Where the pixels lie.

    Example:
        >>> volume = np.zeros((5, 40, 3), dtype=np.int16)
        >>> Sample.of_image(volume, Grid(volume.shape)).image.shape
        (1, 5, 40, 3)
        >>> Sample.of_image(volume, Grid(volume.shape[:2])).image.shape
        (3, 5, 40)
    """

    image: Pixels
    labels: Labels
    grid: Grid

    def __post_init__(self) -> None:
        if not self.image.shape[1:] == self.labels.shape == self.grid.shape:
            raise OrdsegError(
                f"a sample on a grid of {self.grid.shape} needs a (C, ...) image and labels of that shape, "
                f"not {self.image.shape} and {self.labels.shape}"
            )

    @classmethod
    def of_image(cls, array: NDArray[Any], grid: Grid, no_data: NDArray[np.bool_] | None = None) -> Self:
        """A sample without labels, from an array of the grid's shape with any channels on a further, last axis.

        The values stay as they are. Types other than uint8 and uint16 become float32. Pixels that are NaN in
        any channel, or that ``no_data`` marks, are ignored. They take their nearest neighbour's values, so that
        they disturb neither the network nor the image's range.
        """
        channels_last = array[..., None] if array.shape == grid.shape else array
        if channels_last.shape[:-1] != grid.shape or not 1 <= channels_last.shape[-1] <= MAX_CHANNELS:
            axes = "D, H, W" if grid.rank == 3 else "H, W"
            raise OrdsegError(
                f"expected an ({axes}) or ({axes}, C) image with at most {MAX_CHANNELS} channels, "
                f"not one of shape {array.shape}"
            )
        image = as_pixels(channels_last)
        if image.dtype.kind == "f" and not np.isfinite(image).all():
            no_data = np.asarray(np.isnan(image).any(axis=-1) | (False if no_data is None else no_data))
        labels = np.broadcast_to(np.uint8(UNLABELLED), grid.shape)
        if no_data is not None and no_data.any():
            image, labels = _filled(image, no_data), np.where(no_data, np.uint8(IGNORE), labels)
        if no_data is not None:
            check_finite(image)
        return cls.of_channels_last(image, labels, grid)

    @classmethod
    def of_channels_last(cls, image: Pixels, labels: Labels, grid: Grid) -> Self:
        """A sample that views a ``(*grid.shape, C)`` image. Files and convolutions both favour that layout."""
        return cls(image.transpose(grid.rank, *range(grid.rank)), labels, grid)

    @property
    def channels_last(self) -> Pixels:
        """A ``(*grid.shape, C)`` view of the image."""
        return self.image.transpose(*range(1, self.image.ndim), 0)

    @property
    def no_data(self) -> NDArray[np.bool_] | None:
        """Where a sample without labels has no data. None if it has data everywhere."""
        if not any(self.labels.strides):  # All its labels are one value, which takes no memory.
            return None
        ignored = self.labels == IGNORE
        return ignored if ignored.any() else None

    def cropped(self, start: Sequence[int], shape: Sequence[int]) -> Self:
        """The window of ``shape`` that begins at the pixel ``start``.

        Where the window reaches past the image, it repeats the image's edge, and its labels are ignored.
        """
        inside = window(start, shape)
        image, labels = self.image[inside], self.labels[inside]
        if labels.shape != tuple(shape):
            missing = [(0, wanted - side) for wanted, side in zip(shape, labels.shape, strict=True)]
            image = np.pad(image, [(0, 0), *missing], mode="edge")
            labels = np.pad(labels, missing, constant_values=IGNORE)
        return type(self)(image, labels, self.grid.cropped(start, shape))


def as_pixels(array: NDArray[Any]) -> Pixels:
    """A contiguous array of one of ``PIXEL_TYPES`` with the same values. True becomes 255."""
    if array.dtype == bool:
        return np.ascontiguousarray(array * np.uint8(255))
    with np.errstate(over="ignore"):  # The lowest float64 often stands for no data.
        return np.ascontiguousarray(array, dtype=array.dtype.name if array.dtype.name in PIXEL_TYPES else np.float32)


def check_finite(values: NDArray[Any]) -> None:
    """Raise if an image or a mask holds NaN or infinity."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        count = np.count_nonzero(~np.isfinite(values))
        raise OrdsegError(f"{count:,} values are not finite; replace them by numbers")


def _filled(image: Pixels, missing: NDArray[np.bool_]) -> Pixels:
    """A ``(*shape, C)`` image in which each missing pixel repeats the nearest one that is not."""
    from scipy import ndimage

    if missing.all():
        return np.zeros_like(image)
    (box,) = ndimage.find_objects(missing.view(np.uint8))
    box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
    nearest = ndimage.distance_transform_edt(missing[box], return_distances=False, return_indices=True)
    filled = image.copy()
    filled[box][missing[box]] = image[box][tuple(nearest[:, missing[box]])]
    return filled


def resize_labels(labels: Labels, shape: Sequence[int]) -> Labels:
    """The label nearest to each new pixel's centre."""
    for axis, (old, new) in enumerate(zip(labels.shape, shape, strict=True)):
        if old != new:
            labels = labels.take((2 * np.arange(new) + 1) * old // (2 * new), axis=axis)
    return labels


def look_up(table: NDArray[Any], labels: Labels) -> NDArray[Any]:
    """``table[labels]``, sooner. In one piece, ``take`` would first copy the labels at eight times their size."""
    flat, found = labels.reshape(-1), scratch_zeros((labels.size, *table.shape[1:]), table.dtype)
    for start in range(0, labels.size, _PIECE):
        table.take(flat[start : start + _PIECE], axis=0, out=found[start : start + _PIECE], mode="clip")
    return found.reshape(*labels.shape, *table.shape[1:])
