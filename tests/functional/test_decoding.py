from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ordseg import ClassOrder
from ordseg.errors import OrdsegError
from ordseg.functional import contact_surface, decode_consistent
from tests import literal

EXACT_ORDERS = [
    ClassOrder.chain(3),
    ClassOrder.chain(4),
    ClassOrder.chain(4, allow=[(0, 2)]),
    ClassOrder.chain(4, allow=[(0, 2), (1, 3)]),
    ClassOrder.chain(5, allow=[(2, 4)]),
    ClassOrder.from_edges(4, [(2, 0), (0, 3), (3, 1)]),
]


def noise(seed, *shape):
    return (2.5 * torch.randn(*shape, generator=torch.Generator().manual_seed(seed))).log_softmax(dim=1)


def score(log_probs, labels):
    return float(log_probs.gather(1, labels[:, None]).sum())


def brute_force(log_probs, order):
    shape, table = log_probs.shape[2:], literal.cost(order)
    every = np.array(list(product(range(len(order)), repeat=shape.numel())))
    grids, consistent = every.reshape(-1, *shape), np.ones(len(every), dtype=bool)
    for axis in range(1, grids.ndim):
        lines = np.moveaxis(grids, axis, -1)
        consistent &= table[lines[..., :-1], lines[..., 1:]].reshape(len(every), -1).sum(axis=1) == 0
    return log_probs[0].flatten(1).numpy()[every[consistent], np.arange(shape.numel())].sum(axis=1).max()


@settings(max_examples=80)
@given(st.sampled_from(EXACT_ORDERS), st.sampled_from([(2, 3), (1, 6), (3, 1, 2)]), st.integers(0, 10**6))
def test_chains_get_the_most_probable_labelling(order, shape, seed):
    log_probs = noise(seed, 1, len(order), *shape)
    labels = decode_consistent(log_probs, order)
    assert literal.contact_surface(labels, order) == 0
    assert score(log_probs, labels) == pytest.approx(brute_force(log_probs, order), abs=2e-3)


@given(st.integers(0, 10**6))
def test_growing_the_graph_finds_the_optimum_of_a_long_row(seed):
    random = np.random.default_rng(seed)
    steps = torch.tensor(np.repeat(random.integers(0, 8, 8), 25))
    log_probs = (3 * torch.eye(8)[steps].T + noise(seed, 1, 8, 200)[0] / 4)[None, :, None]
    best = log_probs[0, :, 0, 0]
    for column in log_probs[0, :, 0, 1:].T:  # Viterbi
        best = column + torch.stack([best[max(k - 1, 0) : k + 2].max() for k in range(8)])
    assert score(log_probs, decode_consistent(log_probs)) == pytest.approx(float(best.max()), abs=0.02)


@given(literal.orders(), st.sampled_from([(13, 22), (1, 30), (4, 5, 7)]), st.integers(0, 10**6))
def test_every_order_ends_consistent_and_then_stays_unchanged(order, shape, seed):
    labels = decode_consistent(noise(seed, 2, len(order), *shape), order)
    assert labels.dtype == torch.int64
    assert contact_surface(labels, order) == 0
    saturated = torch.eye(len(order))[labels].movedim(-1, 1).log()
    assert torch.equal(decode_consistent(saturated, order), labels)


def test_a_tree_moves_the_cheaper_pixel():
    order = ClassOrder.from_edges(4, [(0, 1), (1, 2), (1, 3)])
    probs = torch.tensor([[0.97, 0.01, 0.01, 0.01], [0.55, 0.43, 0.01, 0.01], [0.01, 0.01, 0.97, 0.01]])
    assert decode_consistent(probs.T[None, :, None].log(), order).tolist() == [[[0, 1, 2]]]


def test_saturated_probabilities_are_decoded():
    labels = torch.randint(4, (1, 9, 12))
    assert contact_surface(decode_consistent(torch.eye(4)[labels].movedim(-1, 1).log()), ClassOrder.chain(4)) == 0


def test_numpy_arrays_give_numpy_arrays():
    log_probs = noise(0, 2, 4, 9, 12)
    expected = decode_consistent(log_probs).numpy()
    np.testing.assert_array_equal(decode_consistent(log_probs.double().numpy()), expected, strict=True)


def test_nan_is_refused():
    with pytest.raises(OrdsegError, match="NaN"):
        decode_consistent(torch.full((1, 3, 2, 2), torch.nan))
