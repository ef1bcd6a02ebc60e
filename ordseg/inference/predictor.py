"""From an image to its labels."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from ordseg.catalog.familiar import Assumption
from ordseg.catalog.normalization import Normalization
from ordseg.catalog.spec import DataSpec
from ordseg.decoding import Decoded
from ordseg.errors import OrdsegError, naming
from ordseg.files.images import read_sample, sample_of_picture
from ordseg.files.pixel_format import PixelFormat
from ordseg.functional.tensor_counts import most_probable
from ordseg.grid import Grid
from ordseg.models.evaluation_mode import in_evaluation_mode
from ordseg.module import OrdinalSegmenter, load_module
from ordseg.order import IGNORE, ClassOrder
from ordseg.pipeline import pipeline_of
from ordseg.rules.validity import check_fits
from ordseg.sample import Labels, Sample
from ordseg.transforms import stack_images

logger = logging.getLogger(__name__)

ImageLike = str | Path | Sequence[str | Path] | NDArray[Any] | Tensor | Image.Image | Sample


class Prepared(NamedTuple):
    """An image that has been read and checked.

    Attributes:
        sample: The image in its own values.
        inputs: For each member of the ensemble, the ``(C, *spatial)`` image in the values that it learnt from.
    """

    sample: Sample
    inputs: list[Tensor]

    def without_no_data(self, labels: Labels) -> Labels:
        """The image's labels, ignored where it has no data."""
        no_data = self.sample.no_data
        return labels if no_data is None else np.where(no_data, np.uint8(IGNORE), labels)


class Predictor:
    """Labels images of any size exactly as ``ordseg test`` does.

    Args:
        module: A trained module, or several with the same classes and head, whose logits are averaged.
        flips: Use test-time augmentation, with the flips that training used.

    Example:
        >>> module = OrdinalSegmenter(ClassOrder.chain(3), network=nn.Conv2d(3, 3, 1))
        >>> Predictor(module)(np.zeros((40, 56, 3), dtype=np.uint8)).shape
        (40, 56)
    """

    def __init__(self, module: OrdinalSegmenter | Sequence[OrdinalSegmenter], flips: bool = False) -> None:
        self.modules = [module] if isinstance(module, nn.Module) else list(module)
        self.flips = flips
        self.lead = self.modules[0]
        for member in self.modules:
            self.spec.check_fits(pipeline_of(member).spec)
            if member.options.head != self.lead.options.head:
                raise OrdsegError("the members of an ensemble need the same head")
        if len({tuple(each.enforcement.rules.names(self.spec.rank)) for each in self.modules}) > 1:
            logger.warning("Note: the members of the ensemble have different rules, and those of the first are used.")

    @classmethod
    def from_checkpoint(
        cls,
        path: str | Path | Sequence[str | Path],
        module_class: type[OrdinalSegmenter] | None = None,
        network: nn.Module | None = None,
        *,
        device: str | torch.device | None = None,
        decode: str | None = None,
        flips: bool = False,
        normalization: Normalization | None = None,
        assume: list[Assumption] | None = None,
    ) -> Self:
        """Load a predictor from one checkpoint, or an ensemble from several. Nothing is downloaded.

        Args:
            path: The checkpoint files.
            module_class: Your subclass of the module, if it wrote them.
            network: Your own network, if they hold its weights. It is copied, not changed.
            device: Where to compute; by default a GPU if there is one.
            decode: ``auto``, ``consistent`` or ``argmax``, in place of the checkpoint's choice.
            flips: Use test-time augmentation, with the flips that training used.
            normalization: What your own loader did to the files' values, if the module was not told.
            assume: What holds for images unlike those of training, as for :class:`OrdinalSegmenter`.

        Returns:
            The predictor.
        """
        device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError):  # a CPU build of torch asserts
            raise OrdsegError(f"device={device!r} is not available; choose cpu, or a card such as cuda:0") from None
        overrides: dict[str, Any] = {"decode": decode, "normalization": normalization, "assume": assume}
        modules = [
            load_module(each, module_class, network=deepcopy(network), **overrides)
            for each in ([path] if isinstance(path, str | Path) else path)
        ]
        return cls([module.to(device) for module in modules], flips)

    @property
    def spec(self) -> DataSpec:
        """The classes and the preprocessing, of the first member if there are several."""
        return pipeline_of(self.lead).spec

    @property
    def order(self) -> ClassOrder:
        """The classes: label k is ``order.names[k]``."""
        return self.spec.order

    def __call__(self, image: ImageLike) -> Labels:
        """Label one image.

        Args:
            image: A file, a list of files that hold its channels, a Pillow image, an array with any channels last,
                or a tensor with any channels first. Its values are those of the files.

        Returns:
            uint8 labels of the image's shape. They are 255 where it is NaN, or its file declares no data.
        """
        prepared = self.prepare(image)
        (decoded,) = self.decode(self.log_probs([prepared]))
        if decoded.caveat:
            logger.warning("Note: %s: %s", next(iter(_paths_in(image)), "the image"), decoded.caveat)
        return prepared.without_no_data(decoded.labels)

    @torch.inference_mode()
    def probabilities(self, image: ImageLike) -> NDArray[np.float32]:
        """Give the class probabilities of one image, before decoding.

        Args:
            image: As for calling the predictor.

        Returns:
            ``(K, *spatial)`` probabilities.
        """
        return self.log_probs([self.prepare(image)])[0].exp_().cpu().numpy()

    def prepare(self, image: ImageLike) -> Prepared:
        """Read an image, and convert it for each member. This may run in another thread than the network.

        Args:
            image: As for calling the predictor.

        Returns:
            The input of :meth:`log_probs`.
        """
        paths = _paths_in(image)
        sample = read_sample(paths) if paths else _sample_of(image, self.spec.rank)
        values, pixels = stack_images([sample]), PixelFormat.of(sample.image)
        sample = replace(sample, image=values[0].numpy())  # A large image is then held once, not twice.
        with naming(paths[0] if paths else "the image"):
            if sample.grid.rank != self.spec.rank:
                raise OrdsegError(f"it has {sample.grid.rank} spatial axes, but the model takes {self.spec.rank}")
            check_fits(sample.grid.shape, self.lead.enforcement.rules)
            has_range = sample.no_data is None or not sample.no_data.all()
            inputs = [
                pipeline_of(each).convert(values, pixels, each.checks_range and has_range)[0] for each in self.modules
            ]
            for member in self.modules:  # Refused now, it does not take the rest of its batch along.
                pipeline_of(member).shape_for_network(sample.grid, member.options.assume or ())
        return Prepared(sample, inputs)

    @torch.inference_mode()
    def log_probs(self, images: Sequence[Prepared]) -> Tensor:
        """Run every member, and average their logits.

        Args:
            images: Prepared images of one shape and format.

        Returns:
            ``(N, K, *spatial)`` log-probabilities.
        """
        total, grids = None, [image.sample.grid for image in images]
        for member, inputs in zip(self.modules, zip(*(image.inputs for image in images), strict=True), strict=True):
            with in_evaluation_mode(member):
                logits = member.predict_logits(_stack_channels_last(inputs).to(member.device), self.flips, grids)
            total = logits if total is None else total.add_(logits.to(total))
        assert total is not None
        return pipeline_of(self.lead).log_probs(total.div_(len(self.modules)) if len(self.modules) > 1 else total)

    @torch.inference_mode()
    def decode(self, log_probs: Tensor) -> list[Decoded]:
        """Choose the labels, as the first member does.

        Args:
            log_probs: ``(N, K, *spatial)``.

        Returns:
            Each image's labels, and how they came about.
        """
        return self.lead.decode_images(log_probs, most_probable(log_probs))


def _paths_in(image: ImageLike) -> list[Path]:
    """The files that ``image`` names; none if it is an image itself."""
    parts = image if isinstance(image, list | tuple) else [image]
    return [Path(part) for part in parts if isinstance(part, str | Path)]


def _sample_of(image: Any, rank: int) -> Sample:
    """An image that is in memory. The model's ``rank`` says which axes of an array are spatial."""
    if isinstance(image, Sample):
        return image
    if isinstance(image, Image.Image):
        with naming("the image"):
            return sample_of_picture(image)
    if isinstance(image, Tensor):
        image = image.detach().cpu().movedim(0, -1 if image.ndim > rank else 0)
    array = np.asarray(image)
    with naming("the image"):
        return Sample.of_image(array, Grid(array.shape[:rank]))


def _stack_channels_last(images: Sequence[Tensor]) -> Tensor:
    if len(images) == 1:
        return images[0][None]  # A large image is not copied.
    return torch.stack([image.movedim(0, -1) for image in images]).movedim(-1, 1)
