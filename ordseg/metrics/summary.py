"""All the scores of a validation or a test, under the names of ``metrics.json``."""

from torch import Tensor, nn
from torchmetrics import Metric

from ordseg.metrics.confusion import SegmentationScores
from ordseg.metrics.consistency import ContactSurface, UnimodalPixels
from ordseg.order import ClassOrder


class ScoreSummary(nn.Module):
    """Scores before and after decoding, side by side, and the truth's own contact surface."""

    def __init__(self, order: ClassOrder) -> None:
        super().__init__()
        self.scores, self.scores_argmax = SegmentationScores(order), SegmentationScores(order)
        self.cs, self.cs_argmax, self.cs_truth = (ContactSurface(order) for _ in range(3))
        self.up = UnimodalPixels(order)

    def update(self, probs: Tensor, argmax: Tensor, decoded: Tensor | None, target: Tensor) -> None:
        """Count one batch. ``decoded`` is None where decoding is skipped."""
        self.up.update(probs, target)
        self.cs_truth.update(target)
        self.scores_argmax.update(argmax, target)
        self.cs_argmax.update(argmax, target)
        if decoded is not None:
            self.scores.update(decoded, target)
            self.cs.update(decoded, target)

    def collect(self) -> dict[str, Tensor]:
        """The scores of all processes since the last call. Without decoding they describe the argmax."""
        before = self.scores_argmax.compute()
        scores = {**self.scores.compute(), "cs": self.cs.compute()} if self.scores.update_called else before
        scores = scores | {"dice_argmax": before["dice"], "cs_argmax": self.cs_argmax.compute()}
        scores |= {"up": self.up.compute(), "cs_truth": self.cs_truth.compute()}
        for metric in self.children():
            assert isinstance(metric, Metric)
            metric.reset()
        return scores
