"""What the metrics share."""

from typing import Any

from torch import Tensor
from torchmetrics import Metric

from ordseg.errors import OrdsegError
from ordseg.functional.tensor_counts import compact_labels, most_probable
from ordseg.functional.tensors import check_scores, without_channel
from ordseg.order import IGNORE, ClassOrder


class OrderMetric(Metric):
    """A metric over the classes of an order.

    Args:
        order: The class order.
        ignore_index: The label of pixels to leave out.
        validate_args: Check the values, which waits for the device.
        kwargs: Passed to :class:`torchmetrics.Metric`.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(
        self, order: ClassOrder, *, ignore_index: int = IGNORE, validate_args: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.order = order
        self.ignore_index = ignore_index
        self.validate_args = validate_args

    def _labels(self, preds: Tensor) -> Tensor:
        """Compact labels, from labels or from floating-point scores."""
        if not preds.is_floating_point():
            return compact_labels(without_channel(preds), len(self.order), self.ignore_index, self.validate_args)
        check_scores(preds, self.order)
        if self.validate_args and preds.numel() and preds[:, 0].amax().isnan():  # A softmax spreads it to all classes.
            raise OrdsegError("the scores hold NaN, so no class is the most probable")
        return most_probable(preds)

    def _truth(self, target: Tensor, predicted: Tensor) -> Tensor:
        target = target if target.shape == predicted.shape else without_channel(target)
        if target.shape != predicted.shape:
            raise OrdsegError(f"target has shape {tuple(target.shape)}, preds {tuple(predicted.shape)} pixels")
        return compact_labels(target, len(self.order), self.ignore_index, self.validate_args)

    def _check_nothing_declined(self, preds: Tensor, predicted: Tensor, truth: Tensor) -> None:
        """Otherwise a model could better its score by declining the hard pixels."""
        count, could_decline = len(self.order), not preds.is_floating_point()
        if self.validate_args and could_decline and (declined := int(((predicted == count) & (truth != count)).sum())):
            raise OrdsegError(f"preds hold ignore_index={self.ignore_index} at {declined:,} pixels; give each a class")
