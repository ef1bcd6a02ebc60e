"""What a model has to know about its data."""

from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ordseg.catalog.familiar import Familiar
from ordseg.catalog.normalization import Normalization, PerChannel
from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.files.pixel_format import PixelFormat
from ordseg.files.raster import Palette
from ordseg.grid import RANKS, Shape
from ordseg.order import ClassOrder
from ordseg.rules.declared import DeclaredRules
from ordseg.rules.rule_set import Rules


@dataclass(frozen=True)
class DataSpec:
    """The classes and the preprocessing. The plan makes it, the pipeline is built from it, and checkpoints keep it.

    Args:
        order: The declared class order.
        codes: The mask values of each class.
        mean: What is subtracted from each channel on the way into the network.
        std: What each channel is then divided by.
        rank: The number of spatial axes.
        pixels: The format that images are converted to. None where the user's own loader made the batches.
        loader_normalization: The mean and the deviation with which that loader standardised the files' values,
            if the user has declared them.
        size: Images are resized to this shape. None keeps their own.
        crop: The window that training saw, and so the sliding window of prediction. None means whole images.
        flips: The axes, counted from the last, along which training flipped images.
        class_pixels: The training masks' pixels per class.
        rules: What a valid mask is, as declared and as learnt from the training masks. None if none were counted.
        familiar: The values and the sizes of the images, where an ordseg DataModule has read them.
        channel_pattern: Where the names of an image's files tell their channel, if they do.
        channel_names: What stands there for each channel.
        palette: That of the masks, if they had one, as red, green and blue in hexadecimal digits.

    Example:
        >>> spec = DataSpec.for_own_loader(ClassOrder.chain(3), channels=1)
        >>> spec.mean, spec.std, spec.size
        ((0.0,), (1.0,), None)
    """

    order: ClassOrder
    codes: LabelCodes
    mean: PerChannel
    std: PerChannel
    rank: int = 2
    pixels: PixelFormat | None = None
    loader_normalization: tuple[PerChannel, PerChannel] | None = None
    size: Shape | None = None
    crop: Shape | None = None
    flips: tuple[int, ...] = ()
    class_pixels: tuple[int, ...] | None = None
    rules: Rules | None = None
    familiar: Familiar | None = None
    channel_pattern: str | None = None
    channel_names: tuple[str, ...] = ()
    palette: str | None = None

    @classmethod
    def for_own_loader(cls, order: ClassOrder, channels: int, rank: int = 2) -> Self:
        """For batches that the user prepares, which are neither resized nor standardised."""
        if rank not in RANKS:
            raise OrdsegError(f"spatial_dims={rank} must be 2 for pictures or 3 for volumes")
        return cls(order, LabelCodes.parse(range(len(order))), (0.0,) * channels, (1.0,) * channels, rank)

    @property
    def channels(self) -> int:
        """How many channels the network takes."""
        return len(self.mean)

    @property
    def colours(self) -> Palette | None:
        """The palette as an array."""
        return np.frombuffer(bytes.fromhex(self.palette), np.uint8).reshape(-1, 3) if self.palette else None

    @cached_property
    def observed_order(self) -> ClassOrder | None:
        """The order, with each contact allowed that the rules permit. None if no masks were counted."""
        return self.rules.as_order(self.rank) if self.rules else None

    def with_channels(self, channels: int) -> Self:
        """For a network of ``channels`` inputs, which may take a grey image as several equal channels."""
        if channels == self.channels:
            return self
        if self.channels != 1:
            raise OrdsegError(f"the images have {self.channels} channels; set in_channels to that, not {channels}")
        return replace(self, mean=self.mean * channels, std=self.std * channels)

    def with_normalization(self, declared: Normalization | None) -> Self:
        """With the normalization that the user has declared, if any.

        It describes the user's own loader. An ordseg DataModule leaves the values alone, so there it replaces
        the mean and the deviation of the training images.
        """
        if declared is None:
            return self
        mean, std = declared.in_file_values(self.channels)
        return replace(self, mean=mean, std=std) if self.pixels else replace(self, loader_normalization=(mean, std))

    def redeclared(self, declared: Normalization | None) -> Self:
        """:meth:`with_normalization` for a model that is trained, where that may only add or correct a declaration."""
        spec = self.with_normalization(declared)
        if (spec.mean, spec.std) != (self.mean, self.std):
            raise OrdsegError(
                "the checkpoint knows its images' mean and deviation already; leave normalization out, "
                "or take only its weights with init_from"
            )
        if declared and self.loader_normalization not in (None, spec.loader_normalization) and not declared.is_whole:
            raise OrdsegError(
                "the checkpoint holds another normalization; leave yours out, or give all of scale, mean and std"
            )
        return spec

    def continued_on(self, data: Self) -> Self:
        """For training further on ``data``. It decides everything but what the values of the input mean.

        The weights have learnt from those values, so images of another bit depth are converted to them.
        """
        familiar = None
        if self.pixels and data.pixels and data.familiar:
            familiar = data.familiar.scaled(self.pixels.gain_from(data.pixels))
        meaning = {name: getattr(self, name) for name in ("mean", "std", "pixels", "loader_normalization")}
        return replace(data, familiar=familiar, **meaning)

    def with_declared(self, declared: DeclaredRules) -> Self:
        """For scoring on data whose config may allow other contacts, or state other rules."""
        return replace(self, order=declared.order, rules=declared.over(self.rules) if self.rules else None)

    def check_fits(self, other: Self) -> None:
        """Raise unless ``other`` has the same classes and rank. Allowed contacts may differ."""
        if (self.order.names, self.order.edges) != (other.order.names, other.order.edges):
            raise OrdsegError(
                f"the model's classes are [{self.order}], but the data's are [{other.order}]; "
                "declare the same classes, or fine-tune with init_from"
            )
        if self.rank != other.rank:
            raise OrdsegError(f"the model takes images of {self.rank} spatial axes, but the data's have {other.rank}")

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for a checkpoint."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        pixels = self.pixels._asdict() if self.pixels else None
        rules = self.rules.to_dict() if self.rules else None
        values |= {"pixels": pixels, "rules": rules, "familiar": asdict(self.familiar) if self.familiar else None}
        return values | {"order": self.order.to_dict(), "codes": self.codes.to_dict()}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of :meth:`to_dict`."""
        built: dict[str, Any] = {
            "order": ClassOrder.from_edges(**values["order"]),
            "codes": LabelCodes.parse(**values["codes"]),
            "pixels": PixelFormat(**values["pixels"]) if values["pixels"] else None,
            "rules": Rules.from_dict(values["rules"]) if values["rules"] else None,
            "familiar": Familiar(**values["familiar"]) if values["familiar"] else None,
        }
        return cls(**values | built)
