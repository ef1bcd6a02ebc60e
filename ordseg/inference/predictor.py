"""From an image to its labels."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from ordseg.errors import OrdsegError
from ordseg.files.images import Pixels, as_image, read_image
from ordseg.functional.counts import most_probable
from ordseg.module import OrdinalSegmenter, load_module
from ordseg.module.state import check_same_classes
from ordseg.order import ClassOrder
from ordseg.scores import Labels

ImageLike = str | Path | NDArray[Any] | Tensor | Image.Image


class Predictor:
    """Labels images of any size exactly as ``ordseg test`` does.

    Args:
        module: A trained module, or several with the same classes and head, whose logits are averaged.
        flips: Also average over the flips that training used.
    """

    def __init__(self, module: OrdinalSegmenter | Sequence[OrdinalSegmenter], flips: bool = False) -> None:
        self.modules = [module] if isinstance(module, nn.Module) else list(module)
        self.flips = flips
        self.lead = self.modules[0]
        for other in self.modules:
            if not hasattr(other, "spec"):
                raise OrdsegError("the module is untrained; fit it, or use Predictor.from_checkpoint")
            check_same_classes(self.lead.order, other.order)
            if other.options.head != self.lead.options.head:
                raise OrdsegError("the members of an ensemble need the same head")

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
    ) -> Self:
        """A predictor from one checkpoint, or an ensemble from several. Nothing is downloaded.

        Args:
            path: The checkpoint files.
            module_class: Your subclass of the module, if it wrote them.
            network: Your own network, if they hold its weights. It is copied, not changed.
            device: Where to compute; by default a GPU if there is one.
            decode: ``auto``, ``consistent`` or ``argmax``, in place of the checkpoint's choice.
            flips: Average over the flips that training used.
        """
        device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError):  # a CPU build of torch asserts
            raise OrdsegError(f"device={device!r} is not available; choose cpu, or a card such as cuda:0") from None
        paths = [path] if isinstance(path, str | Path) else path
        modules = [load_module(each, module_class, network=deepcopy(network), decode=decode) for each in paths]
        return cls([module.to(device) for module in modules], flips)

    @property
    def order(self) -> ClassOrder:
        """The classes: label k is ``order.names[k]``."""
        return self.lead.order

    def __call__(self, image: ImageLike) -> Labels:
        """``(H, W)`` labels of a file, an ``(H, W)`` or ``(H, W, C)`` array, or a ``(C, H, W)`` tensor."""
        return self.decode(self.log_probs([self.prepare(image)]))[0]  # type: ignore[no-any-return]

    def probabilities(self, image: ImageLike) -> NDArray[np.float32]:
        """``(K, H, W)`` class probabilities, before decoding."""
        return self.log_probs([self.prepare(image)])[0].exp().cpu().numpy()

    def prepare(self, image: ImageLike) -> Pixels:
        """An image as an ``(H, W, C)`` array in the format that the model learnt from."""
        if isinstance(image, str | Path):
            array = read_image(Path(image))
        elif isinstance(image, Tensor):
            array = as_image(image.detach().movedim(0, -1 if image.ndim == 3 else 0).cpu().numpy())
        elif isinstance(image, Image.Image):
            array = as_image(
                np.asarray(image if len(image.getbands()) == 1 and image.mode != "P" else image.convert("RGB"))
            )
        else:
            array = as_image(np.asarray(image))
        try:
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise OrdsegError("it holds values that are not finite")
            return self.lead.spec.pixels.convert(array) if self.lead.spec.pixels else array
        except OrdsegError as error:
            raise OrdsegError(f"{image if isinstance(image, str | Path) else 'the image'}: {error}") from None

    @torch.inference_mode()
    def log_probs(self, images: Sequence[Pixels]) -> Tensor:
        """``(N, K, H, W)`` log-probabilities of prepared images of one size."""
        batch = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)
        total = None
        for module in self.modules:
            modes = {part: part.training for part in module.modules() if part.training}
            logits = (module.eval() if modes else module).predict_logits(batch.to(module.device), self.flips)
            total = logits if total is None else total.add_(logits.to(total))
            for part in modes:
                part.training = True
        assert total is not None
        return self.lead.head.log_probs(total.div_(len(self.modules)) if len(self.modules) > 1 else total)

    @torch.inference_mode()
    def decode(self, log_probs: Tensor) -> Labels:
        """``(N, H, W)`` labels."""
        return self.lead.decode(log_probs, most_probable(log_probs)).byte().cpu().numpy()
