"""The Gaussian pixel classifier, behind the same commands as a network."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from ordseg.callbacks.lookup import data_of
from ordseg.catalog.familiar import Assumption
from ordseg.catalog.spec import DataSpec
from ordseg.data.batches import Batch
from ordseg.errors import OrdsegError
from ordseg.models.gaussian_classifier import Feature, GaussianClassifier, Prior
from ordseg.module.segmenter import OrdinalSegmenter
from ordseg.pipeline import pipeline_of
from ordseg.rules.decode_modes import Decode
from ordseg.transforms.large_scores import bands


class GaussianSegmenter(OrdinalSegmenter):
    """Classifies each pixel by its value alone.

    The fit has a closed form, so training is a single step without an optimizer: one pass over the unchanged
    training images.

    Args:
        feature: ``all`` channels together, their mean (``grey``), or the index of one.
        prior: ``uniform``, or ``estimated`` from the training pixels.
        decode: As for :class:`OrdinalSegmenter`.
        assume: Likewise.

    Example:
        >>> GaussianSegmenter(feature="grey").hparams.prior
        'uniform'
    """

    def __init__(
        self,
        feature: Feature = "all",
        prior: Prior = "uniform",
        decode: Decode = "auto",
        assume: list[Assumption] | None = None,
    ) -> None:
        super().__init__(encoder_weights=None, decode=decode, dice_weight=0, assume=assume)
        self.save_hyperparameters(logger=False)
        self.feature, self.prior = feature, prior

    def build_network(self, in_channels: int, out_channels: int) -> nn.Module:
        return GaussianClassifier(in_channels, out_channels, self.feature, self.prior)

    def _spec_for(self, data: DataSpec) -> DataSpec:
        return replace(super()._spec_for(data), size=None, crop=None)  # Resizing would blend the pixels' values.

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        """Fit the classifier, and give its loss on ``batch``."""
        data, pipeline = data_of(self.trainer), pipeline_of(self)
        if data is None:
            raise OrdsegError("the Gaussian classifier needs an ordseg DataModule")
        assert isinstance(pipeline.network, GaussianClassifier)

        def standardised() -> Iterator[tuple[Tensor, Tensor]]:
            for whole in data.whole_images("train", distributed=False):
                for rows in bands(whole["image"].shape):
                    images = whole["image"][:, :, rows].to(self.device)
                    converted = pipeline.convert(images, whole["pixel_format"], checks_range=False)
                    yield pipeline.standardise(converted), whole["mask"][:, rows]

        pipeline.network.fit(standardised())
        self.trainer.should_stop = True
        return super().training_step(batch, batch_idx)

    def configure_optimizers(self) -> None:
        self.trainer.accumulate_grad_batches = 1  # The one step must count, or no checkpoint would be saved.
        warnings.filterwarnings("ignore", ".*this fit will run with no optimizer")

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Callable[[], Any] | None = None
    ) -> None:
        """Run the training step, which Lightning hands to this hook, and nothing else."""
        assert optimizer_closure is not None
        optimizer_closure()

    def backward(self, *args: Any, **kwargs: Any) -> None:
        """There are no gradients to compute."""
