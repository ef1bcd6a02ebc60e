"""The Gaussian pixel classifier, behind the same commands as a network."""

from dataclasses import replace
from typing import Any

from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import nn
from torch.optim import SGD

from ordseg.data.base import OrdinalDataModule
from ordseg.data.spec import DataSpec
from ordseg.errors import OrdsegError
from ordseg.models.gaussian import Feature, GaussianClassifier, Prior
from ordseg.module.segmenter import Decode, OrdinalSegmenter


class GaussianSegmenter(OrdinalSegmenter):
    """Classifies each pixel by its value alone. Fitting is one pass over the unchanged training images.

    Args:
        feature: ``all`` channels together, their mean (``grey``), or the index of one.
        prior: ``uniform``, or ``estimated`` from the training pixels.
        decode: As for :class:`OrdinalSegmenter`.
    """

    network: GaussianClassifier

    def __init__(self, feature: Feature = "all", prior: Prior = "uniform", decode: Decode = "auto") -> None:
        super().__init__(encoder_weights=None, decode=decode)
        self.save_hyperparameters(logger=False)
        self.feature, self.prior = feature, prior

    def build_network(self, in_channels: int, out_channels: int) -> nn.Module:
        return GaussianClassifier(in_channels, out_channels, self.feature, self.prior)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # Lightning validates and saves only after an optimizer step, so take one that changes nothing.
        return SGD(self.parameters(), lr=0)

    def on_train_batch_start(self, *args: Any) -> None:
        self.trainer.should_stop = True

    def _adopt(self, spec: DataSpec) -> None:
        super()._adopt(replace(spec, size=None, crop=None))  # resizing would blend the pixels' values

    def _start(self) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, OrdinalDataModule):
            raise OrdsegError("the Gaussian classifier needs an ordseg DataModule")
        batches = data.whole_images("train", distributed=False)
        self.network.fit(
            (self.standardise(batch["image"].to(self.device)), batch["mask"].to(self.device)) for batch in batches
        )
