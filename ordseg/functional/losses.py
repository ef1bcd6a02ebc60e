"""The paper's three ordinal terms.

Each gradient is one small matrix product, worked out here without autograd, and each loss is its dot product
with the probabilities. That is what keeps time and memory linear in the number of classes. First derivatives
are exact; there are no second derivatives.

All three compute in float32 (or float64, if given) under any autocast, and return 0 with zero gradient when there is
nothing to count. Without ``validate_args`` they never wait for the device.
"""

from typing import Any, Literal, get_args

import torch
from torch import Tensor

from ordseg.errors import OrdsegError, check_choice
from ordseg.functional.distance import capped_distance
from ordseg.functional.order_tables import tables_for
from ordseg.functional.tensors import at_least_float32, check_pixels, label_maps, neighbours, without_autocast
from ordseg.functional.value_checks import check_labels, check_probabilities
from ordseg.order import IGNORE, ClassOrder

CsdtForm = Literal["proximity", "distance"]


def o2_loss(
    probs: Tensor,
    target: Tensor,
    order: ClassOrder | None = None,
    *,
    margin: float = 0.05,
    ignore_index: int = IGNORE,
    validate_args: bool = True,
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
        validate_args: Check the values, which waits for the device.

    Returns:
        The term, as a scalar.

    Example:
        >>> o2_loss(torch.tensor([0.5, 0.1, 0.4]).view(1, 3, 1, 1), torch.tensor([[[0]]]))
        tensor(0.3500)
    """
    tables = tables_for(probs, order)
    target = label_maps("target", target, probs)
    if validate_args:
        check_probabilities(probs)
        check_labels(target, probs.shape[1], ignore_index)
    with without_autocast(probs):
        p = at_least_float32(probs)
        incidence = tables.incidence.to(p.dtype)
        slopes = _per_pixel_slopes(tables.slopes.to(p.dtype), target, ignore_index)
        active = _mix(incidence, p.detach()).mul_(slopes).lt_(margin).mul_(slopes)
        pixels = (target.long() != ignore_index).sum().clamp(min=1)
        return (margin * _dot(active, active) - _Linear.of(p, _mix(incidence.T, active))) / pixels


def csnp_loss(
    probs: Tensor, order: ClassOrder | None = None, *, valid: Tensor | None = None, validate_args: bool = True
) -> Tensor:
    """Punish neighbouring pixels for likely being a forbidden pair (contact surface, neighbour pixels).

    Per axis, the mean of ``p[u]' C p[v]`` over neighbours (u, v); then the mean over the axes, divided by
    the number of non-zero entries of the order's cost matrix C.

    Args:
        probs: ``(N, K, *spatial)`` probabilities.
        order: The class order; a chain by default.
        valid: ``(N, *spatial)`` booleans; a pair counts only if both its pixels are valid.
        validate_args: Check the values, which waits for the device.

    Returns:
        The term, as a scalar.

    Example:
        >>> csnp_loss(torch.eye(3)[[0, 2]].T.reshape(1, 3, 1, 2))
        tensor(0.2500)
    """
    cost = tables_for(probs, order).cost
    if validate_args:
        check_probabilities(probs)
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
        twice = _Linear.of(p, _mix(cost, around))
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
    validate_args: bool = True,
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
        validate_args: Check the values, which waits for the device.

    Returns:
        The term, as a scalar.

    Example:
        >>> csdt_loss(torch.eye(3)[[0, 2]].T.reshape(1, 3, 1, 2))
        tensor(0.9000)
    """
    check_choice("form", form, get_args(CsdtForm))
    if max_distance <= 0:
        raise OrdsegError(f"max_distance={max_distance} must be positive")
    cost = tables_for(probs, order).cost
    if validate_args:
        check_probabilities(probs)
    with without_autocast(probs):
        p = at_least_float32(probs)
        weight = _pixel_weights(valid, p)
        seeds = p.detach() > threshold
        if valid is not None:
            seeds &= valid.bool().unsqueeze(1)
        field = capped_distance(seeds, max_distance).to(p.dtype)
        if form == "proximity":
            torch.addcmul(max_distance * weight, field, weight, value=-1, out=field)
            near = field.sign().flatten(2)
            both = (near @ near.mT).long().sum(dim=0)
            del near  # its memory serves the gradient
            pixels = both.diagonal()[:, None] + both.diagonal() - both
            cost = cost.to(p.dtype) * (pixels > 0) / pixels.clamp(min=1)
        else:
            field.mul_(weight)
            cost = -cost.to(p.dtype) / weight.sum().clamp(min=1)
        pairs = ((cost != 0).sum() // 2).clamp(min=1)
        return _Linear.of(p, _mix(cost / pairs / max_distance, field))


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
    """``(N, rows, pixels)``: ``matrix`` times each pixel's vector, without the copies that matmul makes."""
    return torch.bmm(matrix.expand(len(channels), -1, -1), channels.flatten(2))


def _dot(one: Tensor, other: Tensor) -> Tensor:
    """In pieces, since one long float32 sum loses digits."""
    pieces = zip(one.flatten().split(2**20), other.flatten().split(2**20), strict=True)
    return torch.stack([a.dot(b) for a, b in pieces]).sum()


class _Linear(torch.autograd.Function):
    """``(p * gradient).sum()`` without its large temporaries, which on a CPU cost more than the arithmetic."""

    @classmethod
    def of(cls, p: Tensor, gradient: Tensor) -> Tensor:
        return cls.apply(p, gradient.view_as(p))  # type: ignore[no-any-return]

    @staticmethod
    def forward(ctx: Any, p: Tensor, gradient: Tensor) -> Tensor:
        ctx.save_for_backward(gradient)
        return _dot(p, gradient)

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * scale, None
