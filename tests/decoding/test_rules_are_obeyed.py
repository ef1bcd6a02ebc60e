from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.optimize import linprog
from scipy.sparse import coo_array
from scipy.special import log_softmax

from ordseg import ClassOrder
from ordseg.decoding import Rules, Stack, decode, decoder, growing_cut, obeys
from ordseg.decoding import stacks as stack_search
from ordseg.errors import OrdsegError
from tests import literal
from tests.helpers import layers, rings, softened
from tests.literal_rules import (
    best_stacked_score,
    count_pieces,
    dice,
    has_forbidden_contact,
    is_valid,
    neighbours,
    score,
)

CHAIN = Rules.of_order(ClassOrder.chain(3))
RING = Rules.of_order(ClassOrder.chain(5, allow=[(0, 4), (1, 3)]))
LAYERS = replace(RING, stack=Stack((0, 1, 2, 3, 4, 0), may_vanish=(2,), max_steps=(None, None, 3)))
WITH_FLUID = replace(LAYERS, order=ClassOrder.from_edges(6, RING.order.edges), free=(5,))
TREE = Rules.of_order(ClassOrder.from_edges(5, [(0, 1), (1, 2), (1, 3), (3, 4)]))

seeds = st.integers(0, 10**6)
shapes = st.sampled_from([(13, 22), (7, 30), (8, 9, 7)])


def noise(seed, *shape, blur=0):
    logits = gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur, axes=range(1, len(shape)))
    return log_softmax(2.5 * logits / logits.std(), axis=0).astype(np.float32)


@st.composite
def stacks(draw, rank, most_levels=6):
    count = draw(st.integers(2, most_levels))
    repeats = count > 2 and draw(st.booleans())
    levels = tuple(draw(st.permutations(range(count - repeats))))
    levels += levels[:1] * repeats
    vanishing = tuple(place for place in range(count) if draw(st.booleans()))
    limits = st.one_of(st.sampled_from([None, 1, 2]), st.tuples(*[st.integers(1, 3)] * (count - 1)))
    axis = draw(st.integers(-rank, -1))
    steps = tuple(None if each == axis else draw(limits) for each in (-3, -2, -1))
    free = (count - repeats,) * draw(st.booleans())
    order = ClassOrder.from_edges(count - repeats + len(free), pairwise(levels[: count - repeats]))
    rules = Rules.of_order(order) if draw(st.booleans()) else Rules(order)
    return replace(rules, stack=Stack(levels, axis, vanishing, steps), free=free)


@st.composite
def contact_rules(draw):
    """Any order or ring, with further pairs forbidden along single axes, and limits on pieces."""
    count = draw(st.integers(4, 8))
    order = draw(st.one_of(literal.orders(), st.just(ClassOrder.chain(count, allow=[(0, count - 1)]))))
    assume(order.is_tree)
    others = [pair for pair in product(range(len(order)), repeat=2) if pair[0] < pair[1] and order.distance[pair] > 1]
    free = tuple(draw(st.lists(st.sampled_from(np.flatnonzero(order.depth).tolist()), max_size=1)))
    further = [[pair for pair in others if draw(st.integers(0, 4)) == 0] for _ in range(3)]
    pieces = tuple(
        (label, draw(st.integers(1, 2))) for label in np.flatnonzero(order.depth).tolist() if draw(st.booleans())
    )
    return replace(Rules.of_order(order).forbidding(further), pieces=pieces, free=free)


def assert_valid_and_stable(log_probs, rules):
    labels = decode(log_probs, rules).labels
    assert is_valid(labels, rules)
    assert obeys(labels, rules)
    with np.errstate(divide="ignore"):
        saturated = np.log(np.moveaxis(np.eye(len(log_probs))[labels], -1, 0))
    np.testing.assert_array_equal(decode(saturated, rules).labels, labels)


@settings(max_examples=150)
@given(contact_rules(), shapes, seeds, st.sampled_from([0, 2]))
def test_chains_rings_and_trees_end_valid(rules, shape, seed, blur):
    assert_valid_and_stable(noise(seed, len(rules.order), *shape, blur=blur), rules)


@settings(max_examples=150)
@given(st.data(), shapes, seeds, st.sampled_from([0, 2]))
def test_stacks_end_valid(data, shape, seed, blur):
    rules = data.draw(stacks(len(shape)))
    rules = replace(rules, pieces=tuple((label, 1) for label in rules.free if seed % 2))
    assert_valid_and_stable(noise(seed, len(rules.order), *shape, blur=blur), rules)


@given(st.data(), shapes, seeds, st.sampled_from([0, 1]))
def test_a_search_without_budget_or_memory_still_ends_valid(data, shape, seed, steps):
    rules = data.draw(st.one_of(stacks(len(shape)), contact_rules()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoder, "STEPS_PER_PIXEL", steps)
        patch.setattr(growing_cut, "MAX_NODES", 500)
        assert is_valid(decode(noise(seed, len(rules.order), *shape), rules).labels, rules)


@settings(max_examples=300)
@given(st.data(), shapes, seeds, st.sampled_from([0, 2]))
def test_the_search_in_a_band_ends_valid(data, shape, seed, blur):
    rules = data.draw(stacks(len(shape)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stack_search, "MOST_EXACT_NODES", 0)
        assert_valid_and_stable(noise(seed, len(rules.order), *shape, blur=blur), rules)


@pytest.mark.parametrize("seed", range(4))
def test_on_a_large_image_the_band_comes_close_to_the_exact_cut_and_says_that_it_is_not(seed, monkeypatch):
    spoilt = layers(seed, (120, 400))
    spoilt[:, 50:53] = np.roll(spoilt[:, 50:53], 20, axis=0)
    spoilt[:, 200:290] = np.roll(spoilt[:, 200:290], 12, axis=0)
    log_probs = softened(spoilt, 5, seed, noise=1)
    banded = decode(log_probs, LAYERS)
    monkeypatch.setattr(stack_search, "MOST_EXACT_NODES", 2**20)
    exact = decode(log_probs, LAYERS)
    assert (banded.exact, exact.exact) == (False, True)
    assert np.mean(banded.labels != exact.labels) < 0.005


@pytest.mark.parametrize("shift", [-20, 20])
@pytest.mark.parametrize(
    ("shape", "wrong"),
    [
        ((400, 512), np.s_[:, 200:233]),
        ((32, 100, 64), np.s_[0]),
        ((32, 100, 64), np.s_[16]),
        ((32, 100, 64), np.s_[-1]),
    ],
)
def test_a_misplaced_stretch_of_a_large_stack_does_not_drag_its_neighbours_along(shape, wrong, shift, monkeypatch):
    rules = replace(CHAIN, stack=Stack((0, 1, 2), max_steps=(1, None, 1)))
    depth = np.broadcast_to(np.linspace(0, 100, shape[-2])[:, None], shape).copy()
    depth[wrong] += shift
    log_probs = softened(np.digitize(depth, [30, 70]), 3, blur=0)
    banded = decode(log_probs, rules)
    monkeypatch.setattr(stack_search, "MOST_EXACT_NODES", 2**30)
    monkeypatch.setattr(decoder, "STEPS_PER_PIXEL", 10**5)
    exact = decode(log_probs, rules)
    assert (banded.exact, exact.exact) == (False, True)
    assert banded.changed_share <= 1.02 * exact.changed_share


@settings(max_examples=250)
@given(st.data(), st.sampled_from([(4, 3), (6, 2), (3, 1, 2), (3, 2, 2)]), seeds)
def test_stacks_match_brute_force(data, column_first, seed):
    rules = data.draw(stacks(len(column_first), most_levels=3 if np.prod(column_first[1:]) > 2 else 4))
    assume(rules.stack.always_there.sum() <= column_first[0])
    log_probs = np.moveaxis(noise(seed, len(rules.order), *column_first), 1, rules.stack.axis)
    decoded = decode(log_probs, rules)
    assert decoded.exact
    assert score(log_probs, decoded.labels) == pytest.approx(best_stacked_score(log_probs, rules), abs=1e-3)


def best_by_linear_programme(log_probs, implications):
    """Over "the level is at least k", the linear programme of such implications has a whole optimum."""
    gains = np.diff(log_probs.astype(float), axis=0)
    at_least = np.arange(gains.size).reshape(gains.shape)
    pairs = [(at_least[1:], at_least[:-1]), *implications(at_least)]
    tails, heads = (np.concatenate([pair[end].ravel() for pair in pairs]) for end in (0, 1))
    rows = np.tile(np.arange(len(tails)), 2)
    matrix = coo_array((np.repeat([1, -1], len(tails)), (rows, np.concatenate([tails, heads]))))
    return log_probs[0].sum() - linprog(-gains.ravel(), matrix, np.zeros(len(tails)), bounds=(0, 1)).fun


@settings(max_examples=12)
@given(seeds, st.sampled_from([0, 1, 3]))
def test_larger_chains_and_stacks_match_a_linear_programme(seed, blur):
    log_probs, chain = noise(seed, 5, 17, 26, blur=blur), Rules.of_order(ClassOrder.chain(5))

    def contacts(at_least):
        sides = [pair for axis in (1, 2) for pair in (neighbours(at_least, axis), neighbours(at_least, axis)[::-1])]
        return [(here[1:], there[:-1]) for here, there in sides]

    def surfaces(at_least):
        two_down = [(at_least[:, :-2, 1:], at_least[:, 2:, :-1]), (at_least[:, :-2, :-1], at_least[:, 2:, 1:])]
        return [(at_least[:, :-1], at_least[:, 1:]), *two_down]

    stack = Rules(chain.order, stack=Stack(tuple(range(5)), -2, tuple(range(5)), (None, None, 2)))
    for rules, implications in ((chain, contacts), (stack, surfaces)):
        decoded = decode(log_probs, rules)
        assert decoded.exact
        assert score(log_probs, decoded.labels) == pytest.approx(
            best_by_linear_programme(log_probs, implications), abs=0.01
        )


def branches(seed):
    labels = rings(seed, (60, 84))
    labels[(labels == 2) & (np.indices(labels.shape)[1] > np.nonzero(labels == 2)[1].mean())] = 3
    return labels


@pytest.mark.parametrize(
    ("rules", "draw"),
    [(CHAIN, rings), (RING, layers), (LAYERS, layers), (WITH_FLUID, lambda k: layers(k, fluid=True)), (TREE, branches)],
    ids=["chain", "ring", "stack", "fluid", "tree"],
)
@pytest.mark.parametrize(("blur", "wobble"), [(1, 0), (2, 0), (1.5, 1.5)])
def test_softened_valid_masks_come_back(rules, draw, blur, wobble):
    truths = [draw(seed) for seed in range(12)]
    assert all(is_valid(truth, rules) for truth in truths)
    scores = [softened(truth, len(rules.order), seed, blur, wobble) for seed, truth in enumerate(truths)]
    masks = [decode(each, rules).labels for each in scores]
    assert all(is_valid(mask, rules) for mask in masks)
    assert dice(truths, masks) > dice(truths, [each.argmax(axis=0) for each in scores]) - 0.003


def test_a_gap_through_a_ring_of_layers_is_repaired_where_it_is():
    truth = layers(1)
    shadowed = np.where(np.abs(np.arange(140) - 70) < 4, 0, truth)
    labels = decode(softened(shadowed, 5), RING).labels
    assert not has_forbidden_contact(labels, RING)
    assert np.abs(np.nonzero(labels != softened(shadowed, 5).argmax(axis=0))[1] - 70).max() < 15


def test_a_spike_is_removed_and_a_missing_layer_is_drawn():
    truth = layers(1)
    spoilt = np.where(truth == 1, 0, truth)
    spoilt[:, 50:53] = np.roll(spoilt[:, 50:53], 20, axis=0)
    labels = decode(softened(spoilt, 5, blur=0.5), LAYERS).labels
    assert (labels == 1).any(axis=0).all()
    assert np.abs((labels == 4).argmax(axis=0) - (truth == 4).argmax(axis=0)).max() <= 7


def test_the_most_probable_piece_is_kept_and_not_the_largest():
    probs = np.tile(np.float32([0.98, 0.01, 0.01])[:, None, None], (1, 20, 30))
    probs[:, 2:10, 2:10] = np.float32([0.45, 0.54, 0.01])[:, None, None]
    probs[:, 12:17, 20:25] = np.float32([0.01, 0.98, 0.01])[:, None, None]
    probs[:, 14, 22] = 0.01, 0.01, 0.98
    decoded = decode(np.log(probs), replace(CHAIN, pieces=((1, 1),)))
    assert count_pieces(decoded.labels > 0) == 1
    assert decoded.labels[14, 22] == 2
    assert decoded.changed_share == 64 / 600


def test_a_free_class_cuts_no_piece_in_two():
    crossed = np.where(np.abs(np.arange(56) - 28) < 2, 3, rings())
    rules = Rules(ClassOrder.from_edges(4, CHAIN.order.edges), free=(3,), pieces=((1, 1),))
    np.testing.assert_array_equal(decode(softened(crossed, 4, blur=0), rules).labels, crossed)


def test_a_class_that_is_invented_or_halved_is_named_however_small_it_is():
    assert decode(softened(np.zeros((90, 140), int), 5), LAYERS).much_changed == ("1", "3", "4")
    two_cells = np.pad(np.hstack([rings(1), rings(2)]), 60)
    assert "much of 1, 2" in decode(softened(two_cells, 3), replace(CHAIN, pieces=((1, 1),))).caveat
    assert decode(softened(layers(1), 5, noise=1.5), LAYERS).caveat is None


def test_a_tree_whose_classes_fit_a_line_is_decoded_exactly():
    heart = Rules.of_order(ClassOrder.from_edges(4, [(0, 1), (0, 2), (2, 3)])).forbidding([[(1, 3)]] * 3)
    log_probs = noise(0, 4, 2, 3)
    every = (np.reshape(labels, (2, 3)) for labels in product(range(4), repeat=6))
    best = max(score(log_probs, labels) for labels in every if not has_forbidden_contact(labels, heart))
    decoded = decode(log_probs, heart)
    assert decoded.exact
    assert score(log_probs, decoded.labels) == pytest.approx(best)


def test_a_contact_is_forbidden_along_its_own_axis_alone():
    rules = replace(CHAIN, contacts=((), *CHAIN.contacts[1:]))
    open_at_the_top = np.stack([np.zeros((40, 56), np.uint8), rings(0), rings(0)])
    assert decode(softened(open_at_the_top, 3, blur=0), rules).changed_share == 0
    assert decode(softened(open_at_the_top, 3, blur=0), CHAIN).changed_share > 0


def test_a_search_that_is_cut_short_says_so():
    decoded = decode(noise(0, 10, 200, 230), ClassOrder.chain(10))
    assert not decoded.exact
    assert "not exact" in decoded.caveat


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (np.zeros((4, 9, 9)), r"expected \(5, H, W\)"),
        (np.full((5, 9, 9), np.nan), "NaN"),
        (np.zeros((5, 4, 9)), "too few"),
    ],
)
def test_what_cannot_be_decoded_is_refused(scores, message):
    with pytest.raises(OrdsegError, match=message):
        decode(scores, LAYERS)
