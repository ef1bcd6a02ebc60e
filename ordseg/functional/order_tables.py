"""An order's tables as tensors, kept on each device so that no step waits for a copy."""

import json
import operator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ordseg.functional.tensors import check_scores
from ordseg.order import ClassOrder

_CACHE: dict[tuple[str, torch.device], tuple[Tensor, ...]] = {}


class Tables(NamedTuple):
    """Float32 tensors for K classes and E edges."""

    cost: Tensor
    """(K, K): the number of classes that a contact skips."""
    incidence: Tensor
    """(E, K): turns probabilities into their rise along each edge."""
    slopes: Tensor
    """(E, K + 1): the sign that each rise should have, given the true class. Class K stands for ignored."""
    contains: Tensor
    """(K, K): 1 where the column's class is the row's, or lies inside it."""
    children: Tensor
    """(K, K): 1 where the column's class lies directly inside the row's."""
    by_depth: Tensor
    """(K,): the labels, outermost first, as int64."""


def tables_for(scores: Tensor, order: ClassOrder | None) -> Tables:
    """The tables for ``(N, K, *spatial)`` scores, whose shape is checked against the order."""
    check_scores(scores, order)
    key = order.key if order else f"[{operator.index(scores.shape[1])}]"
    return Tables(*_constants(key, scores.device))


def tables(order: ClassOrder, device: torch.device) -> Tables:
    """The tables of ``order`` on ``device``."""
    return Tables(*_constants(order.key, device))


# With a string for the order, torch.compile can guard on it and take the result as a constant.
@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _constants(key: str, device: torch.device) -> tuple[Tensor, ...]:
    found = _CACHE.get((key, device)) or _build(key, device)
    if type(found[0]) is Tensor:  # not a tracer's stand-ins
        _CACHE[key, device] = found
    return found


def _build(key: str, device: torch.device) -> tuple[Tensor, ...]:
    count, *links = json.loads(key)
    order = ClassOrder.from_edges(count, *links) if links else ClassOrder.chain(count)
    outer, inner = np.eye(count)[np.array(order.edges, dtype=int).reshape(-1, 2).T]
    arrays = (
        order.cost,
        inner - outer,
        np.pad(order.slopes, ((0, 0), (0, 1))),
        order.contains,
        outer.T @ inner,
    )
    # Tensors first made during validation must still be fit for autograd afterwards.
    with torch.inference_mode(False):
        floats = [torch.tensor(array, dtype=torch.float32, device=device) for array in arrays]
        return *floats, torch.tensor(np.argsort(order.depth), device=device)
