"""The scores of the network's own output, before any decoding, under the names of ``metrics.json``."""

from torch import Tensor, nn
from torchmetrics import MeanMetric

from ordseg.metrics.confusion import SegmentationScores
from ordseg.metrics.consistency import ContactSurface, UnimodalPixels
from ordseg.order import IGNORE, ClassOrder


class ArgmaxScores(nn.Module):
    """Counts a validation or a test on the device."""

    def __init__(self, order: ClassOrder) -> None:
        super().__init__()
        self.overlap = SegmentationScores(order, validate_args=False)
        self.up = UnimodalPixels(order, validate_args=False)
        self.cs, self.cs_truth = (ContactSurface(order, validate_args=False) for _ in range(2))
        self.loss = MeanMetric(nan_strategy="disable")

    def count_probabilities(self, probs: Tensor, target: Tensor, loss: Tensor) -> None:
        """Count a batch, or a band of its rows."""
        self.up.update(probs, target)
        self.loss.update(loss, (target != IGNORE).sum())

    def count_labels(self, argmax: Tensor, target: Tensor, decoded: bool) -> None:
        """Count a whole batch. If its masks are ``decoded``, whoever scores those counts the truth's contacts."""
        self.overlap.update(argmax, target)
        self.cs.update(argmax, target)
        if not decoded:
            self.cs_truth.update(target)

    def collect(self, decoded: bool) -> dict[str, Tensor]:
        """The scores of all processes since the last call. Without decoding, the argmax is the final mask."""
        overlap = self.overlap.compute()
        scores = {} if decoded else overlap | {"cs_truth": self.cs_truth.compute()}
        scores |= {"dice_argmax": overlap["dice"], "cs_argmax": self.cs.compute(), "up": self.up.compute()}
        scores["loss"] = self.loss.compute()
        for metric in (self.overlap, self.up, self.cs, self.cs_truth, self.loss):
            metric.reset()
        return scores
