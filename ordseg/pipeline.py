"""From an image's values to its labels. Training, testing, ``Predictor`` and ONNX all go through here."""

from collections.abc import Collection
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from ordseg.catalog.familiar import Assumption
from ordseg.catalog.spec import DataSpec
from ordseg.decoding import Decoded
from ordseg.errors import OrdsegError
from ordseg.files.pixel_format import PixelFormat
from ordseg.functional.consistent_labels import decode_batch
from ordseg.functional.heads import Head
from ordseg.grid import Grid, Shape
from ordseg.models.norm_activations import keep_activations
from ordseg.models.padding import run_padded
from ordseg.rules.decode_modes import Decode, Enforcement
from ordseg.rules.verdicts import Verdict
from ordseg.transforms import average_over_flips, convert_pixels, resize, sliding_window
from ordseg.transforms.input_range import check_range
from ordseg.transforms.intensity import pixel_format_of
from ordseg.transforms.large_scores import bands, is_large, zero_scores
from ordseg.transforms.spatial import Forward, resize_scores

_MOST_PIXELS_IN_A_PASS = 2**24
_LARGEST_WINDOW = {2: (1024, 1024), 3: (128, 128, 128)}


class Pipeline(nn.Module):
    """The preprocessing, the network, the head and the decoding of one model.

    An image passes through four calls. :meth:`convert` brings the values of its files to those of the training
    batches, :meth:`infer` gives the logits of the whole image, :meth:`log_probs` makes probabilities of them, and
    :meth:`decode` chooses the labels. Training batches are resized or cropped already, and so take :meth:`forward`
    in place of :meth:`infer`.

    Args:
        spec: The classes and the preprocessing. It never changes; :meth:`with_spec` makes another pipeline.
        network: Any module from standardised images to logits.
        head: How the logits become probabilities.

    Attributes:
        is_fitted: Whether the weights have learnt from any input, and so depend on the spec's preprocessing.
        input_range: The lowest and the highest input in the batches of the user's own loader, if known.
        reduced_size: The size that progressive resizing has reached, while that is below the spec's. A network
            knows only the scale that it has seen, so this holds for prediction too.
        verdicts: What the validation set has shown about each of the spec's rules, once a fit is over.

    Example:
        >>> from ordseg import ClassOrder
        >>> order = ClassOrder.chain(3)
        >>> pipeline = Pipeline(DataSpec.for_own_loader(order, channels=1), nn.Conv2d(1, 3, 1), Head(order))
        >>> pipeline.log_probs(pipeline.infer(torch.rand(2, 1, 20, 30))).shape
        torch.Size([2, 3, 20, 30])
    """

    mean: Tensor
    std: Tensor

    def __init__(self, spec: DataSpec, network: nn.Module, head: Head) -> None:
        super().__init__()
        self._spec, self.network, self.head = spec, network, head
        keep_activations(network)
        self.is_fitted = False
        self.input_range: Tensor | None = None
        self.reduced_size: Shape | None = None
        self.verdicts: tuple[Verdict, ...] = ()
        self.register_buffer("mean", self._per_channel(spec.mean), persistent=False)
        self.register_buffer("std", self._per_channel(spec.std), persistent=False)

    @property
    def spec(self) -> DataSpec:
        """The classes and the preprocessing."""
        return self._spec

    def convert(self, images: Tensor, pixels: PixelFormat | None = None, checks_range: bool = True) -> Tensor:
        """Bring the values of image files to those that training saw.

        Args:
            images: ``(N, C, *spatial)``.
            pixels: Their format. By default their type and range tell it.
            checks_range: Refuse values that are plainly on another scale.

        Returns:
            The input for :meth:`forward` or :meth:`infer`.
        """
        if self.spec.pixels:
            pixels = pixels or pixel_format_of(images)
            if checks_range and self.spec.familiar and pixels.dtype != "uint8":  # The scale of bytes is never in doubt.
                gain = self.spec.pixels.gain_from(pixels)
                self.spec.familiar.check_values(gain * pixels.low, gain * pixels.high)
            return convert_pixels(images, pixels, self.spec.pixels)
        # Nothing is known of the files behind the user's own batches but what was declared, and what training saw.
        self._check_shape(images)
        normalised = self.normalise_like_loader(images)
        if checks_range and self.input_range is not None:
            declared = self.spec.loader_normalization
            check_range(images, normalised, self.input_range, declared[1] if declared else None)
        return normalised

    def shape_for_network(self, grid: Grid, assume: Collection[Assumption] = ()) -> Shape | None:
        """The shape at which the objects of an image are as large as in training; None if it is not resized."""
        size = self.reduced_size or self.spec.size
        return self.spec.familiar.shape_for_network(grid, size, assume) if size and self.spec.familiar else size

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

    def infer(
        self, images: Tensor, flips: bool = False, shape: Shape | None = None, own_forward: Forward | None = None
    ) -> Tensor:
        """Run the network on whole images, by way of the size and the windows of training.

        Args:
            images: Converted ``(N, C, *spatial)`` images of any size.
            flips: Use test-time augmentation, with the flips that training used.
            shape: What :meth:`shape_for_network` gives for them. By default the size of training.
            own_forward: The ``forward`` of a user's subclass of the module, if it has one.

        Returns:
            Float32 logits at the images' own size. Those of a very large image are on the CPU.
        """
        self._check_shape(images)
        size = self.reduced_size or self.spec.size
        inputs = resize(images, shape or size)
        run = partial(average_over_flips, own_forward or self, axes=self.spec.flips if flips else ())
        logits = sliding_window(run, inputs, self._window(inputs, size)).contiguous()
        return resize_scores(logits, images.shape[2:]) if size else logits

    def log_probs(self, logits: Tensor) -> Tensor:
        """The head's ``(N, K, *spatial)`` log-probabilities. Those of a very large image may overwrite its logits."""
        shape = (len(logits), len(self.spec.order), *logits.shape[2:])
        if not is_large(shape):
            return self.head.log_probs(logits)
        log_probs = logits if logits.shape == shape else zero_scores(shape, logits.device)
        for rows in bands(shape):
            log_probs[:, :, rows] = self.head.log_probs(logits[:, :, rows])
        return log_probs

    def decode(self, log_probs: Tensor, argmax: Tensor, mode: Decode = "auto") -> list[Decoded]:
        """Choose for each image the most probable labels that obey the rules.

        Args:
            log_probs: ``(N, K, *spatial)``, at the images' own size.
            argmax: ``(N, *spatial)``, their most probable classes.
            mode: Which rules to enforce, as the module's ``decode`` option says it.

        Returns:
            Each image's labels, and how they came about.
        """
        return decode_batch(argmax, log_probs, self.enforcement(mode).rules)

    def enforcement(self, mode: Decode) -> Enforcement:
        """What :meth:`decode` does in a mode."""
        return Enforcement(mode, self.spec.order, self.spec.rules, self.verdicts, self.spec.rank)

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
        other.is_fitted, other.input_range, other.training = self.is_fitted, self.input_range, self.training
        return other

    def describe(self) -> dict[str, Any]:
        """All but the weights as plain values, for a checkpoint."""
        seen = None if self.input_range is None else self.input_range.tolist()
        reached = {"input_range": seen, "reduced_size": self.reduced_size, "verdicts": list(map(tuple, self.verdicts))}
        return {"data": self.spec.to_dict()} | reached

    def restore(self, description: dict[str, Any]) -> None:
        """Take what training had reached when :meth:`describe` was called."""
        self.is_fitted = True
        self.input_range = torch.tensor(description["input_range"]) if description["input_range"] else None
        self.reduced_size = description["reduced_size"]
        self.verdicts = tuple(Verdict(*values) for values in description["verdicts"])

    @property
    def knows_its_inputs(self) -> bool:
        """Whether anything is known of the training inputs: their format, their normalization or their range."""
        return bool(self.spec.pixels or self.spec.loader_normalization) or self.input_range is not None

    def check_range(self, batch: Tensor) -> None:
        """Raise if a batch of the user's own loader is plainly on another scale than those of training."""
        if self.input_range is not None:
            check_range(batch, batch, self.input_range, declared_std=None)

    def add_module(self, name: str, module: nn.Module | None) -> None:
        """Whatever synchronises batch norms, or reverts them, puts the converted network back through here."""
        super().add_module(name, module)
        keep_activations(self)

    def _window(self, inputs: Tensor, size: Shape | None) -> Shape | None:
        if torch.compiler.is_exporting():  # ONNX has no loop over any number of windows.
            return None
        too_large_for_one_pass = inputs[0, 0].numel() > _MOST_PIXELS_IN_A_PASS
        return self.spec.crop or size or (_LARGEST_WINDOW[self.spec.rank] if too_large_for_one_pass else None)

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


def pipeline_of(module: nn.Module) -> Pipeline:
    """The pipeline of an ordseg module, or an error that says how it gets one."""
    pipeline = getattr(module, "pipeline", None)
    if not isinstance(pipeline, Pipeline):
        raise OrdsegError("the module is untrained and knows no classes; fit it, load a checkpoint, or pass `order`")
    return pipeline
