"""From an image's values to class probabilities. Training, testing, ``Predictor`` and ONNX all go through here."""

import math
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from ordseg.catalog.spec import DataSpec
from ordseg.errors import OrdsegError
from ordseg.files.pixel_format import PixelFormat
from ordseg.functional.heads import Head
from ordseg.grid import Shape
from ordseg.models.padding import run_padded
from ordseg.transforms import average_over_flips, convert_pixels, resize, sliding_window
from ordseg.transforms.intensity import pixel_format_of
from ordseg.transforms.spatial import Forward

_FAR_OUTSIDE = 2  # in widths of the range that training saw
_FAR_NARROWER = 100


class Pipeline(nn.Module):
    """The preprocessing, the network and the head of one model.

    An image passes through three calls. :meth:`convert` brings the values of its files to those of the training
    batches, :meth:`infer` gives the logits of the whole image, and ``head.log_probs`` makes probabilities of them.
    Training batches are resized or cropped already, and so take :meth:`forward` in place of :meth:`infer`.

    Args:
        spec: The classes and the preprocessing. It never changes; :meth:`with_spec` makes another pipeline.
        network: Any module from standardised images to logits.
        head: How the logits become probabilities.

    Attributes:
        input_range: The lowest and the highest input that training has seen. None before any training.
        reduced_size: The size that progressive resizing has reached, while that is below the spec's. A network
            knows only the scale that it has seen, so this holds for prediction too.

    Example:
        >>> from ordseg import ClassOrder
        >>> order = ClassOrder.chain(3)
        >>> pipeline = Pipeline(DataSpec.for_own_loader(order, channels=1), nn.Conv2d(1, 3, 1), Head(order))
        >>> pipeline.head.log_probs(pipeline.infer(torch.rand(2, 1, 20, 30))).shape
        torch.Size([2, 3, 20, 30])
    """

    mean: Tensor
    std: Tensor

    def __init__(self, spec: DataSpec, network: nn.Module, head: Head) -> None:
        super().__init__()
        self._spec, self.network, self.head = spec, network, head
        self.input_range: Tensor | None = None
        self.reduced_size: Shape | None = None
        self.register_buffer("mean", self._per_channel(spec.mean), persistent=False)
        self.register_buffer("std", self._per_channel(spec.std), persistent=False)

    @property
    def spec(self) -> DataSpec:
        """The classes and the preprocessing."""
        return self._spec

    @property
    def is_fitted(self) -> bool:
        """Whether the weights have learnt from any input, and so depend on the spec's preprocessing."""
        return self.input_range is not None

    def convert(self, images: Tensor, pixels: PixelFormat | None = None) -> Tensor:
        """Bring the values of image files to those that training saw.

        Args:
            images: ``(N, C, *spatial)``.
            pixels: Their format. By default their type and range tell it.

        Returns:
            The input for :meth:`forward` or :meth:`infer`.
        """
        if self.spec.pixels:
            return convert_pixels(images, pixels or pixel_format_of(images), self.spec.pixels)
        # Nothing is known of the files behind the user's own batches but what was declared, and what training saw.
        self._check_shape(images)
        normalised = self.normalise_like_loader(images)
        self._check_range(normalised, whole_numbers=not images.is_floating_point())
        return normalised

    def normalise_like_loader(self, images: Tensor) -> Tensor:
        """Do to the values of image files what the user's own loader did, if that was declared."""
        if self.spec.loader_normalization is None:
            return images
        mean, std = (self._per_channel(values).to(images.device) for values in self.spec.loader_normalization)
        return (images.float() - mean) / std

    def standardise(self, images: Tensor) -> Tensor:
        """Bring converted images to the training set's zero mean and unit deviation, in the network's type."""
        standardised = (images.float() - self.mean) / self.std
        return standardised.to(next(self.network.parameters(), standardised).dtype)

    def forward(self, images: Tensor) -> Tensor:
        """Run the network once.

        Args:
            images: Converted ``(N, C, *spatial)`` images or windows, at the scale of training.

        Returns:
            Logits of the same size.
        """
        self._check_shape(images)
        logits = run_padded(self.network, self.standardise(resize(images, self.reduced_size)))
        return resize(logits, images.shape[2:]) if self.reduced_size else logits

    def infer(self, images: Tensor, flips: bool = False, forward: Forward | None = None) -> Tensor:
        """Run the network on whole images, by way of the size and the windows of training.

        Args:
            images: Converted ``(N, C, *spatial)`` images of any size.
            flips: Use test-time augmentation, with the flips that training used.
            forward: Replaces :meth:`forward`, for a module that wraps it.

        Returns:
            Float32 logits at the images' own size.
        """
        self._check_shape(images)
        size = self.reduced_size or self.spec.size
        window = None if torch.compiler.is_exporting() else self.spec.crop  # ONNX has no loop over any number of them
        run = partial(average_over_flips, forward or self, axes=self.spec.flips if flips else ())
        logits = sliding_window(run, resize(images, size), window).contiguous()
        return resize(logits, images.shape[2:]) if size else logits

    def observe(self, images: Tensor) -> None:
        """Widen ``input_range`` to a training batch, without waiting for its device."""
        values = images.detach().float()
        low, high = values.amin(), values.amax()
        if self.input_range is not None:
            before = self.input_range.to(values.device)
            low, high = torch.fmin(low, before[0]), torch.fmax(high, before[1])
        self.input_range = torch.stack([low, high])

    def with_spec(self, spec: DataSpec, head: Head) -> Self:
        """A pipeline around the same network, for training further on other data."""
        other = type(self)(spec, self.network, head)
        other.input_range, other.training = self.input_range, self.training
        return other

    def describe(self) -> dict[str, Any]:
        """All but the weights as plain values, for a checkpoint."""
        seen = None if self.input_range is None else self.input_range.tolist()
        return {"data": self.spec.to_dict(), "input_range": seen, "reduced_size": self.reduced_size}

    def restore(self, description: dict[str, Any]) -> None:
        """Take what training had reached when :meth:`describe` was called."""
        # The weights of a checkpoint are fitted even if it records no range. An empty one grows like any other.
        self.input_range = torch.tensor(description["input_range"] or [math.inf, -math.inf])
        self.reduced_size = description["reduced_size"]

    @property
    def can_check_inputs(self) -> bool:
        """Whether :meth:`convert` knows enough of the training inputs to refuse values on another scale."""
        seen = self.input_range
        return self.spec.pixels is not None or (seen is not None and bool(seen[0] <= seen[1]))

    def _per_channel(self, values: tuple[float, ...]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32).view(-1, *(1,) * self.spec.rank)

    def _check_shape(self, images: Tensor) -> None:
        rank, channels = self.spec.rank, self.spec.channels
        if images.ndim != rank + 2 or images.shape[1] not in (1, channels):
            axes = "D, H, W" if rank == 3 else "H, W"
            option = "in_channels" if images.ndim == rank + 2 else "spatial_dims"
            raise OrdsegError(
                f"the model takes (N, {channels}, {axes}) images, not {tuple(images.shape)}; "
                f"to train on these, set {option}"
            )

    def _check_range(self, images: Tensor, whole_numbers: bool) -> None:
        if self.input_range is None or not self.can_check_inputs:
            return
        low, high = self.input_range.tolist()
        # By channel, since means that differ between the channels would make a flat image look wide.
        other_axes = [0, *range(2, images.ndim)]
        lows, highs = images.float().amin(other_axes), images.float().amax(other_axes)
        own_low, own_high, own_width = float(lows.min()), float(highs.max()), float((highs - lows).max())
        width = high - low
        far_outside = own_low < low - _FAR_OUTSIDE * width or own_high > high + _FAR_OUTSIDE * width
        # Whole numbers that close together are a blank picture. Fractions are a picture that was scaled down.
        far_narrower = not whole_numbers and 0 < own_width < width / _FAR_NARROWER
        if far_outside or far_narrower:
            declared = self.spec.loader_normalization is not None
            raise OrdsegError(
                f"{'once normalised as declared, ' if declared else ''}its values run from {own_low:g} to "
                f"{own_high:g}, but the model was trained on batches from {low:g} to {high:g}; "
                + (
                    "give images in the values of the training files, or correct the normalization"
                    if declared
                    else "declare what your loader did to the files' values, as normalization=Normalization(scale="
                    "1 / 255) for the module or Predictor.from_checkpoint, or as --scale, --mean and --std"
                )
            )
