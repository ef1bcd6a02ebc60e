"""Every measure that follows from the confusion matrix."""

from typing import Any

import torch
from torch import Tensor

from ordseg.functional.tensor_counts import count_pairs
from ordseg.metrics.order_metric import OrderMetric
from ordseg.order import ClassOrder
from ordseg.scores import class_scores, mean_scores


class SegmentationScores(OrderMetric):
    """Dice, Jaccard, sensitivity, specificity, precision and more, from one confusion matrix.

    ``compute`` returns a dict of means over the classes. A class that is in neither the truth nor the
    prediction is left out of a mean; one that is in only one of them has a Dice of 0.

    Args:
        order: The class order.
        kwargs: ``ignore_index``, ``validate_args``, and the options of :class:`torchmetrics.Metric`.

    Attributes:
        confusion: ``[true class, predicted class]`` pixel counts.

    Example:
        >>> metric = SegmentationScores(ClassOrder.chain(3))
        >>> metric(torch.tensor([[[0, 1, 1]]]), torch.tensor([[[0, 0, 1]]]))["dice"]
        tensor(0.6667)
    """

    confusion: Tensor

    def __init__(self, order: ClassOrder, **kwargs: Any) -> None:
        super().__init__(order, **kwargs)
        self.add_state("confusion", torch.zeros(len(order), len(order), dtype=torch.int64), "sum")

    def update(self, preds: Tensor, target: Tensor) -> None:
        """Count ``(N, K, *spatial)`` scores or ``(N, *spatial)`` labels against the true labels."""
        predicted = self._labels(preds)
        truth = self._truth(target, predicted)
        self._check_nothing_declined(preds, predicted, truth)
        self.confusion += count_pairs(truth, predicted, len(self.order))

    def compute(self) -> dict[str, Tensor]:
        means = mean_scores(self.confusion.cpu().numpy(), self.order)
        return {name: torch.tensor(value, device=self.device) for name, value in means.items()}

    def per_class(self) -> dict[str, Tensor]:
        """Each measure as one value per class; NaN for a class that never occurred."""
        with self.sync_context():
            values = class_scores(self.confusion.cpu().numpy())
        return {name: torch.tensor(value, device=self.device).float() for name, value in values.items()}
