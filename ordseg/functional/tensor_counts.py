"""Integer counts behind the metrics, taken on the device."""

import torch
from torch import Tensor

from ordseg import scores
from ordseg.errors import OrdsegError
from ordseg.functional.order_tables import tables, tables_for
from ordseg.functional.tensors import at_least_float32, neighbours, without_autocast, without_channel
from ordseg.functional.value_checks import check_labels
from ordseg.order import IGNORE, ClassOrder

_PIXELS_AT_ONCE = 2**24


def most_probable(values: Tensor) -> Tensor:
    """``values.argmax(1)`` as bytes, many times faster on a CPU."""
    if not torch.compiler.is_compiling() and values[:, 0].numel() > _PIXELS_AT_ONCE and values.shape[2] > 1:
        return torch.cat([most_probable(half) for half in values.chunk(2, dim=2)], dim=1)
    if not values.is_cpu or torch.compiler.is_compiling():
        return values.argmax(dim=1).byte()
    # A CPU vectorises none of argmax, and all of these, as long as the comparison stays in floats.
    best, *others = values.detach().unbind(dim=1)
    best, labels, wins = best.clone(), torch.zeros_like(best), torch.empty_like(best)
    for label, other in zip(torch.arange(1, len(others) + 1, dtype=best.dtype), others, strict=True):
        labels.lerp_(label, torch.gt(other, best, out=wins))
        best.clamp_(min=other)
    return labels.byte()


def compact_labels(labels: Tensor, num_classes: int, ignore_index: int = IGNORE, validate: bool = True) -> Tensor:
    """``(N, *spatial)`` labels as bytes, with ``num_classes`` at the ignored pixels."""
    if labels.is_floating_point() or labels.ndim not in (3, 4):
        raise OrdsegError(f"expected (N, *spatial) integer labels, not {labels.dtype} {tuple(labels.shape)}")
    if validate:
        check_labels(labels, num_classes, ignore_index)
    if ignore_index == IGNORE:
        return labels.byte().clamp(max=num_classes)
    return labels.byte().masked_fill(labels.long() == ignore_index, num_classes)


def count_pairs(rows: Tensor, columns: Tensor, num_classes: int) -> Tensor:
    """``(K, K)``: how often each pair of compact labels stands at the same position."""
    size = num_classes + 1
    dtype = torch.uint8 if size <= 16 else torch.int16 if size <= 128 else torch.int32
    cells = columns.to(dtype).add(rows.to(dtype), alpha=size).flatten()
    if cells.is_cpu:
        return cells.bincount(minlength=size * size).view(size, size)[:-1, :-1]
    counts = torch.zeros(size * size, dtype=torch.int64, device=cells.device)
    for piece in cells.split(_PIXELS_AT_ONCE):  # Elsewhere bincount waits for the device, to learn the largest value.
        counts.scatter_add_(0, piece.long(), counts.new_ones(()).expand(len(piece)))
    return counts.view(size, size)[:-1, :-1]


def count_contacts(labels: Tensor, num_classes: int) -> Tensor:
    """``[axis, a, b]``: how often class b follows a different class a in a batch of compact labels."""
    counts = [count_pairs(labels[a], labels[b], num_classes) for a, b in neighbours(labels.ndim - 1)]
    return torch.stack([count.fill_diagonal_(0) for count in counts])


def contact_surface(labels: Tensor, order: ClassOrder, *, ignore_index: int = IGNORE) -> Tensor:
    """Compute the share of label changes between neighbours that the order forbids.

    Counts are pooled over the batch, and the shares are averaged over the axes. An axis without changes scores 0.

    Args:
        labels: ``(N, *spatial)`` integers.
        order: The class order.
        ignore_index: The label of pixels to leave out.

    Returns:
        The contact surface, from 0 to 1.

    Example:
        >>> contact_surface(torch.tensor([[[0, 2, 1]]]), ClassOrder.chain(3))
        tensor(0.2500)
    """
    contacts = count_contacts(compact_labels(without_channel(labels), len(order), ignore_index), len(order))
    return torch.tensor(scores.contact_surface(contacts.cpu().numpy(), order), device=labels.device)


def forbidden_contacts(labels: Tensor, order: ClassOrder) -> Tensor:
    """Mark the pixels on both sides of each forbidden contact.

    Args:
        labels: ``(N, *spatial)`` integers, 255 where ignored.
        order: The class order.

    Returns:
        Booleans of the same shape.

    Example:
        >>> forbidden_contacts(torch.tensor([[[0, 2, 1]]]), ClassOrder.chain(3))
        tensor([[[ True,  True, False]]])
    """
    forbidden = torch.nn.functional.pad(tables(order, labels.device).cost > 0, (0, 1, 0, 1))
    labels = labels.long().clamp(max=len(order))
    marked = torch.zeros_like(labels, dtype=torch.bool)
    for before, after in neighbours(labels.ndim - 1):
        hits = forbidden[labels[before], labels[after]]
        marked[before] |= hits
        marked[after] |= hits
    return marked


def is_unimodal(probs: Tensor, order: ClassOrder | None = None, *, atol: float = 0.0) -> Tensor:
    """``(N, *spatial)``: whether a pixel's probabilities have one peak along the order. Ties pass."""
    table = tables_for(probs, order)
    with without_autocast(probs):
        p = at_least_float32(probs.detach()).flatten(2)
        peak = most_probable(p).long()
        worst, rise = torch.zeros_like(p[:, 0]), torch.empty_like(p[:, 0])
        # Plain differences, since a matrix product may round on a GPU and so break ties.
        for edge, (outer, inner) in enumerate((order or ClassOrder.chain(p.shape[1])).edges):
            slope = table.slopes[edge].expand(len(p), -1).gather(1, peak)
            worst.clamp_(max=torch.sub(p[:, inner], p[:, outer], out=rise).mul_(slope))
        return (worst >= -atol).view(len(probs), *probs.shape[2:])


def unimodal_pixels(probs: Tensor, order: ClassOrder | None = None, *, atol: float = 0.0) -> Tensor:
    """Compute the share of pixels whose probabilities never drop before their peak nor grow after it.

    Args:
        probs: ``(N, K, *spatial)`` probabilities.
        order: The class order; a chain by default.
        atol: Drops up to this size are forgiven. Ties always pass.

    Returns:
        The share, from 0 to 1.

    Example:
        >>> unimodal_pixels(torch.tensor([[0.5, 0.1, 0.4], [0.0, 1.0, 0.0]]).view(2, 3, 1, 1))
        tensor(0.5000)
    """
    single = is_unimodal(probs, order, atol=atol)
    return single.sum() / max(single.numel(), 1)
