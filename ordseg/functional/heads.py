"""Output heads: how a network's channels become class probabilities, and the loss that trains them."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

from ordseg.errors import OrdsegError, check_choice
from ordseg.functional.order_tables import tables
from ordseg.functional.supervised import cross_entropy, pixel_weights
from ordseg.functional.tensors import at_least_float32, without_autocast
from ordseg.order import IGNORE, ClassOrder

HeadName = Literal["softmax", "ordinal", "cumulative", "unimodal"]

_TINY = 1e-12


class Head:
    """The softmax head, and the base of the others. Heads have no parameters, and compute in float32."""

    def __init__(self, order: ClassOrder) -> None:
        self.order = order

    @property
    def channels(self) -> int:
        """How many channels the network must put out."""
        return len(self.order)

    def log_probs(self, logits: Tensor) -> Tensor:
        """``(N, K, *spatial)`` finite log-probabilities."""
        return at_least_float32(logits).log_softmax(dim=1)

    def loss(self, logits: Tensor, log_probs: Tensor, target: Tensor, class_weights: Tensor | None) -> Tensor:
        """The cross-entropy that suits this head."""
        return cross_entropy(log_probs, target, class_weights, validate_args=False)


class UnimodalHead(Head):
    """Each logit is the lesser of a rising and a falling sum, so every pixel has one peak (UnimodalNet)."""

    def __init__(self, order: ClassOrder) -> None:
        if not order.is_chain:
            raise OrdsegError(f"head='unimodal' needs a chain, but the order is {order}; use head='softmax'")
        super().__init__(order)

    def log_probs(self, logits: Tensor) -> Tensor:
        by_depth = tables(self.order, logits.device).by_depth
        steps = softplus(at_least_float32(logits))
        # Two sums: taking one from the total would round the guarantee away.
        peaked = torch.minimum(steps.cumsum(dim=1), steps.flip(1).cumsum(dim=1).flip(1))
        return peaked.index_select(1, by_depth.argsort()).log_softmax(dim=1)


class OrdinalHead(Head):
    """One sigmoid per class but the outermost estimates "in this class or inside it" (Cheng 2008)."""

    def __init__(self, order: ClassOrder) -> None:
        if not order.is_tree:
            raise OrdsegError(f"the sigmoid heads need a chain or a tree, not {order}; use head='softmax'")
        super().__init__(order)

    @property
    def channels(self) -> int:
        return len(self.order) - 1

    def log_within(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probabilities of being within each channel's class, and of being outside it."""
        return logsigmoid(logits), logsigmoid(-logits)

    def log_probs(self, logits: Tensor) -> Tensor:
        table = tables(self.order, logits.device)
        with without_autocast(logits):
            within = self.log_within(at_least_float32(logits))[0].exp()
            within = torch.cat([torch.ones_like(within[:, :1]), within], dim=1)
            minus_children = torch.eye(len(self.order), device=logits.device) - table.children
            own = _mix_channels(minus_children[:, table.by_depth], within).clamp(min=_TINY)
            return (own / own.sum(dim=1, keepdim=True)).log()

    def loss(self, logits: Tensor, log_probs: Tensor, target: Tensor, class_weights: Tensor | None) -> Tensor:
        table = tables(self.order, logits.device)
        nested = table.contains[table.by_depth[1:]].T.bool()[target * (target != IGNORE)].movedim(-1, 1)
        with without_autocast(logits):
            losses = -torch.where(nested, *self.log_within(at_least_float32(logits))).mean(dim=1)
        weights = pixel_weights(target, class_weights)
        return (losses * weights).sum() / weights.sum().clamp(min=_TINY)


class CumulativeHead(OrdinalHead):
    """Each sigmoid is conditional on its parent, so no child exceeds it (Fernandes and Cardoso 2018)."""

    def log_within(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        table = tables(self.order, logits.device)
        inner = table.by_depth[1:]
        within = _mix_channels(table.contains[inner][:, inner].T, logsigmoid(logits))
        return within, (-within.clamp(max=-_TINY).expm1()).log()


HEADS: dict[str, type[Head]] = {
    "softmax": Head,
    "ordinal": OrdinalHead,
    "cumulative": CumulativeHead,
    "unimodal": UnimodalHead,
}


def create_head(name: str, order: ClassOrder) -> Head:
    """The head of that name for ``order``."""
    check_choice("head", name, HEADS)
    return HEADS[name](order)


def _mix_channels(matrix: Tensor, values: Tensor) -> Tensor:
    return torch.einsum("kc,nc...->nk...", matrix.to(values.dtype), values).contiguous()
