"""The paper's three ordinal terms.

Each gradient is one small matrix product, worked out here without autograd, and each loss is its dot product
with the probabilities. That is what keeps time and memory linear in the number of classes. First derivatives
are exact; there are no second derivatives.

All three compute in float32 (or float64, if given) under any autocast, never wait for the device, and return
0 with zero gradient when there is nothing to count.
"""

from typing import Literal, get_args

import torch
from torch import Tensor

from ordseg.errors import OrdsegError, check_choice
from ordseg.functional.distance import capped_distance
from ordseg.functional.tables import tables_for
from ordseg.functional.tensors import at_least_float32, check_pixels, neighbours, without_autocast
from ordseg.order import IGNORE, ClassOrder

CsdtForm = Literal["proximity", "distance"]


def o2_loss(
    probs: Tensor,
    target: Tensor,
    order: ClassOrder | None = None,
    *,
    margin: float = 0.05,
    ignore_index: int = IGNORE,
) -> Tensor:
    """Ask each pixel's probabilities to rise towards its true class and to fall after it.

    The mean over pixels of ``relu(margin + p[m] - p[n])``, summed over the edges (m, n) that should rise,
    plus ``relu(margin + p[n] - p[m])`` over those that should fall.

    Args:
        probs: ``(N, K, *spatial)`` probabilities.
        target: ``(N, *spatial)`` labels.
        order: The class order; a chain by default.
        margin: The least rise or fall that goes unpunished.
        ignore_index: The label of pixels to leave out.

    >>> o2_loss(torch.tensor([0.5, 0.1, 0.4]).view(1, 3, 1, 1), torch.tensor([[[0]]]))
    tensor(0.3500)
    """
    tables = tables_for(probs, order)
    check_pixels("target", target, probs)
    with without_autocast(probs):
        p = at_least_float32(probs).flatten(2)
        incidence = tables.incidence.to(p.dtype)
        slopes = _per_pixel_slopes(tables.slopes.to(p.dtype), target, ignore_index)
        shortfall = (_mix(incidence, p.detach()).mul_(slopes).neg_().add_(margin)).relu_()
        active = shortfall.sign_().mul_(slopes)
        pixels = (target.long() != ignore_index).sum().clamp(min=1)
        margins = margin * active.square().sum(dim=-1).sum()
        return margins / pixels - _dot(p, _mix(incidence.T / pixels, active))


def csnp_loss(probs: Tensor, order: ClassOrder | None = None, *, valid: Tensor | None = None) -> Tensor:
    """Punish neighbouring pixels for likely being a forbidden pair (contact surface, neighbour pixels).

    Per axis, the mean of ``p[u]' C p[v]`` over neighbours (u, v); then the mean over the axes, divided by
    the number of non-zero entries of the order's cost matrix C.

    Args:
        probs: ``(N, K, *spatial)`` probabilities.
        order: The class order; a chain by default.
        valid: ``(N, *spatial)`` booleans; a pair counts only if both its pixels are valid.

    >>> csnp_loss(torch.eye(3)[[0, 2]].T.reshape(1, 3, 1, 2))
    tensor(0.2500)
    """
    cost = tables_for(probs, order).cost
    with without_autocast(probs):
        p = at_least_float32(probs)
        weight = _pixel_weights(valid, p)
        around = torch.zeros_like(p)
        for before, after in neighbours(p.ndim - 2):
            pairs = weight[before] * weight[after]
            pairs /= pairs.sum().clamp(min=1)
            around[before].addcmul_(p.detach()[after], pairs)
            around[after].addcmul_(p.detach()[before], pairs)
        cost = cost.to(p.dtype) / ((p.ndim - 2) * (cost > 0).sum().clamp(min=1))
        twice = _dot(p.flatten(2), _mix(cost, around.flatten(2)))
        # Each pair was met from both sides: right for the gradient, and double for the value.
        return twice - twice.detach() / 2


def csdt_loss(
    probs: Tensor,
    order: ClassOrder | None = None,
    *,
    form: CsdtForm = "proximity",
    threshold: float = 0.5,
    max_distance: float = 10,
    valid: Tensor | None = None,
) -> Tensor:
    """Punish a class for being likely near one that it must not touch (contact surface, distance transform).

    With g = ``max_distance``, D[k] is the distance to the nearest valid pixel where ``p[k] > threshold``,
    capped at g, and it carries no gradient. Both forms average over forbidden pairs (a, b):

    - ``proximity``: ``C[a, b] (p[a] (g - D[b]) + p[b] (g - D[a])) / g``, averaged over the pixels within g
      of a or b. Pairs with no such pixel are left out. Never negative.
    - ``distance``: ``-C[a, b] (p[a] D[b] + p[b] D[a]) / g``, averaged over all pixels. Never positive.

    Args:
        probs: ``(N, K, *spatial)`` probabilities.
        order: The class order; a chain by default.
        form: Which of the two forms.
        threshold: The probability above which a class is taken to be present.
        max_distance: The distance in pixels beyond which classes are far enough apart.
        valid: ``(N, *spatial)`` booleans; other pixels are left out.

    >>> csdt_loss(torch.eye(3)[[0, 2]].T.reshape(1, 3, 1, 2))
    tensor(0.9000)
    """
    check_choice("form", form, get_args(CsdtForm))
    if max_distance <= 0:
        raise OrdsegError(f"max_distance={max_distance} must be positive")
    cost = tables_for(probs, order).cost
    with without_autocast(probs):
        p = at_least_float32(probs)
        weight = _pixel_weights(valid, p)
        seeds = p.detach() > threshold
        if valid is not None:
            seeds &= valid.bool().unsqueeze(1)
        field = capped_distance(seeds, max_distance).to(p.dtype)
        if form == "proximity":
            field.neg_().add_(max_distance)
        if valid is not None:
            field.mul_(weight)
        field = field.flatten(2)

        if form == "proximity":
            near = field.sign()
            both = (near @ near.mT).long().sum(dim=0)
            pixels = both.diagonal()[:, None] + both.diagonal() - both
            cost = cost.to(p.dtype) * (pixels > 0) / pixels.clamp(min=1)
        else:
            cost = -cost.to(p.dtype) / weight.sum().clamp(min=1)
        pairs = ((cost != 0).sum() // 2).clamp(min=1)
        return _dot(p.flatten(2), _mix(cost / pairs / max_distance, field))


def _per_pixel_slopes(slopes: Tensor, reference: Tensor, ignore_index: int = IGNORE) -> Tensor:
    """``(N, E, pixels)``: the sign that each edge's rise should have, and 0 at ignored pixels."""
    labels = reference.flatten(1).long()
    labels = labels.masked_fill(labels == ignore_index, slopes.shape[1] - 1)
    return slopes.expand(len(labels), -1, -1).gather(2, labels.unsqueeze(1).expand(-1, len(slopes), -1))


def _pixel_weights(valid: Tensor | None, p: Tensor) -> Tensor:
    if valid is None:
        return torch.ones_like(p[:, :1])
    check_pixels("valid", valid, p)
    return valid.unsqueeze(1).to(p.dtype)


def _mix(matrix: Tensor, channels: Tensor) -> Tensor:
    """``matrix`` times each pixel's vector in ``(N, K, pixels)``, without the copies that matmul makes."""
    return torch.bmm(matrix.expand(len(channels), -1, -1), channels)


def _dot(p: Tensor, gradient: Tensor) -> Tensor:
    return (p * gradient).sum()
