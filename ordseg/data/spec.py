"""What a model has to remember about its training data."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ordseg.files.codes import LabelCodes
from ordseg.files.geometry import Size
from ordseg.files.images import PixelFormat
from ordseg.order import ClassOrder
from ordseg.scores import honoured_order


@dataclass(frozen=True)
class DataSpec:
    """The classes and the preprocessing. It travels from the DataModule to the module and the checkpoint.

    Attributes:
        order: The declared class order.
        codes: The mask value of each class.
        mean: Of each channel over the training images, in their own values.
        std: Likewise.
        pixels: The format that images are converted to. None takes them as they come.
        size: Images are resized to this height and width. None keeps their own.
        crop: The window that training saw, and so the tile to predict in. None means whole images.
        flips: The axes, -1 and -2, along which training flipped images.
        class_pixels: The training masks' pixels per class.
        borders: ``[a][b]``, the length of the border between two classes in the training masks.
    """

    order: ClassOrder
    codes: LabelCodes
    mean: tuple[float, ...]
    std: tuple[float, ...]
    pixels: PixelFormat | None = None
    size: Size | None = None
    crop: Size | None = None
    flips: tuple[int, ...] = ()
    class_pixels: tuple[int, ...] | None = None
    borders: tuple[tuple[int, ...], ...] | None = None

    @classmethod
    def plain(cls, order: ClassOrder, channels: int) -> Self:
        """For batches that the user prepares: no resizing and no standardisation."""
        return cls(order, LabelCodes.parse(range(len(order))), (0.0,) * channels, (1.0,) * channels)

    @cached_property
    def honoured(self) -> ClassOrder | None:
        """The order with only the prohibitions that the training masks honour; None if none were counted."""
        return None if self.borders is None else honoured_order(self.order, np.array(self.borders))

    def with_channels(self, channels: int) -> Self:
        """For a network that takes grey images as several equal channels."""
        return replace(self, mean=self.mean * channels, std=self.std * channels)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for a checkpoint."""
        return asdict(self) | {"order": self.order.to_dict(), "codes": self.codes.to_dict()}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of :meth:`to_dict`."""
        built: dict[str, Any] = {
            "order": ClassOrder.from_edges(**values["order"]),
            "codes": LabelCodes.parse(**values["codes"]),
            "pixels": values["pixels"] and PixelFormat(**values["pixels"]),
        }
        return cls(**values | built)
