"""What the metrics share."""

from typing import Any

from torch import Tensor
from torchmetrics import Metric

from ordseg.errors import OrdsegError
from ordseg.functional.tensor_counts import compact_labels, most_probable
from ordseg.functional.tensors import check_scores
from ordseg.order import IGNORE, ClassOrder


class OrderMetric(Metric):
    """A metric over the classes of an order.

    Args:
        order: The class order.
        ignore_index: The label of pixels to leave out.
        kwargs: Passed to :class:`torchmetrics.Metric`.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, order: ClassOrder, *, ignore_index: int = IGNORE, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.order = order
        self.ignore_index = ignore_index

    def _labels(self, preds: Tensor) -> Tensor:
        """Compact labels, from labels or from floating-point scores."""
        if preds.is_floating_point():
            check_scores(preds, self.order)
            return most_probable(preds)
        return compact_labels(preds, len(self.order), self.ignore_index)

    def _truth(self, target: Tensor, predicted: Tensor) -> Tensor:
        if target.shape != predicted.shape:
            raise OrdsegError(f"target has shape {tuple(target.shape)}, preds {tuple(predicted.shape)} pixels")
        return compact_labels(target, len(self.order), self.ignore_index)
