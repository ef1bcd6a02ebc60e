"""The paper's two measures of how well a prediction keeps the order."""

from typing import Any

import torch
from torch import Tensor

from ordseg.functional.tensor_counts import count_contacts, is_unimodal
from ordseg.metrics.order_metric import OrderMetric
from ordseg.order import ClassOrder
from ordseg.scores import SCORES, contact_surface


class ContactSurface(OrderMetric):
    """The contact surface (CS): the share of label changes between neighbours that the order forbids.

    It is taken per axis, and then averaged.

    Args:
        order: The class order.
        kwargs: ``ignore_index``, ``validate_args``, and the options of :class:`torchmetrics.Metric`.

    Attributes:
        contacts: ``[axis, a, b]``, how often class b followed class a.

    Example:
        >>> ContactSurface(ClassOrder.chain(3))(torch.tensor([[[0, 2, 1]]]))
        tensor(0.2500)
    """

    higher_is_better = SCORES["cs"].higher_is_better
    contacts: Tensor
    rank: Tensor

    def __init__(self, order: ClassOrder, **kwargs: Any) -> None:
        super().__init__(order, **kwargs)
        self.add_state("contacts", torch.zeros(3, len(order), len(order), dtype=torch.int64), "sum")
        self.add_state("rank", torch.tensor(0), "max")

    def update(self, preds: Tensor, target: Tensor | None = None) -> None:
        """Count the contacts in scores or labels. ``target`` only says which pixels to ignore."""
        labels, count = self._labels(preds), len(self.order)
        if target is not None:
            truth = self._truth(target, labels)
            self._check_nothing_declined(preds, labels, truth)
            labels = labels.masked_fill(truth == count, count)
        self.contacts[: labels.ndim - 1] += count_contacts(labels, count)
        self.rank = self.rank.clamp(min=labels.ndim - 1)

    def compute(self) -> Tensor:
        share = contact_surface(self.contacts[: int(self.rank)].cpu().numpy(), self.order)
        return torch.tensor(share, device=self.device)


class UnimodalPixels(OrderMetric):
    """Unimodal pixels (UP): the share of pixels whose probabilities have one peak along the order.

    Args:
        order: The class order.
        atol: Drops up to this size are forgiven. Ties always pass.
        kwargs: ``ignore_index``, ``validate_args``, and the options of :class:`torchmetrics.Metric`.

    Example:
        >>> UnimodalPixels(ClassOrder.chain(3))(torch.tensor([0.2, 0.5, 0.3]).view(1, 3, 1, 1))
        tensor(1.)
    """

    higher_is_better = SCORES["up"].higher_is_better
    unimodal: Tensor
    pixels: Tensor

    def __init__(self, order: ClassOrder, *, atol: float = 0.0, **kwargs: Any) -> None:
        super().__init__(order, **kwargs)
        self.atol = atol
        self.add_state("unimodal", torch.tensor(0), "sum")
        self.add_state("pixels", torch.tensor(0), "sum")

    def update(self, preds: Tensor, target: Tensor | None = None) -> None:
        """Count ``(N, K, *spatial)`` probabilities. ``target`` only says which pixels to ignore."""
        single = is_unimodal(preds, self.order, atol=self.atol)
        valid = torch.ones_like(single) if target is None else self._truth(target, single) < len(self.order)
        self.unimodal += (single & valid).count_nonzero()
        self.pixels += valid.count_nonzero()

    def compute(self) -> Tensor:
        return self.unimodal / self.pixels.clamp(min=1)
