import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ordseg import ClassOrder
from ordseg.errors import OrdsegError
from ordseg.functional import (
    capped_distance,
    contact_surface,
    cross_entropy,
    csdt_loss,
    csnp_loss,
    o2_loss,
    soft_dice_loss,
)
from tests import literal

TREE = ClassOrder.from_edges(5, [(0, 1), (1, 2), (1, 3), (3, 4)])


def all_terms(probs, target, order=None, **options):
    valid = target != 255
    distances = [csdt_loss(probs, order, form=form, valid=valid, **options) for form in ("proximity", "distance")]
    neighbours = csnp_loss(probs, order, valid=valid, **options)
    return torch.stack([o2_loss(probs, target, order, **options), neighbours, *distances])


def value_and_gradient(function, probs):
    probs = probs.clone().requires_grad_()
    value = function(probs)
    return value.detach(), torch.autograd.grad(value.sum(), probs)[0]


def assert_same(ours, theirs, probs):
    torch.testing.assert_close(value_and_gradient(ours, probs), value_and_gradient(theirs, probs), rtol=1e-5, atol=1e-7)


@given(literal.batches(), st.sampled_from([0.0, 0.05, 0.3]))
def test_o2_matches_the_definition(batch, margin):
    order, probs, target = batch
    assert_same(
        lambda p: o2_loss(p, target, order, margin=margin), lambda p: literal.o2(p, target, order, margin), probs
    )


@given(literal.batches())
def test_csnp_matches_the_definition(batch):
    order, probs, target = batch
    valid = target != 255
    given_valid = None if valid.all() else valid
    assert_same(lambda p: csnp_loss(p, order, valid=given_valid), lambda p: literal.csnp(p, order, valid), probs)


@pytest.mark.parametrize("form", ["proximity", "distance"])
@given(batch=literal.batches(), threshold=st.sampled_from([0.5, 0.9]), cap=st.sampled_from([2, 2.5, 10, 13]))
def test_csdt_matches_the_definition(form, batch, threshold, cap):
    order, probs, target = batch
    valid = target != 255
    options = {"form": form, "threshold": threshold, "max_distance": cap, "valid": None if valid.all() else valid}
    assert_same(
        lambda p: csdt_loss(p, order, **options), lambda p: literal.csdt(p, order, valid, form, threshold, cap), probs
    )


@pytest.mark.parametrize("shape", [(37, 53), (9, 14, 25)])
@pytest.mark.parametrize("cap", [1, 10, 11, 12, 17])
def test_the_distance_transform_is_exact(shape, cap):
    seeds = torch.rand(2, 3, *shape, generator=torch.Generator().manual_seed(0)) < 0.002
    seeds[0, 1] = False
    torch.testing.assert_close(capped_distance(seeds, cap), literal.distances(seeds, cap).float())


def test_values_match_the_authors_code(reference_cases):
    tree = ClassOrder.from_edges(7, [(0, 1), (1, 2), (2, 3), (2, 4), (2, 5), (5, 6)])
    for case in json.loads(reference_cases.read_text())["cases"]:
        codes = torch.tensor(case["codes"])
        probs = (codes / 2 + 0.01 * torch.arange(codes.shape[1]).view(-1, 1, 1)).softmax(dim=1)
        ours = {
            "o2": o2_loss(probs, torch.tensor(case["target"])),
            "csnp": csnp_loss(probs),
            "csdt_proximity": csdt_loss(probs),
            "cs": contact_surface(probs.argmax(dim=1), ClassOrder.chain(codes.shape[1])),
            "csnp_reduced_tree": csnp_loss(probs, tree) if codes.shape[1] == 7 else None,
        }
        for name, expected in case["expected"].items():
            assert float(ours[name]) == pytest.approx(expected, abs=2e-7), name


@pytest.mark.parametrize(("classes", "shape"), [(2, (5, 7)), (4, (9, 1)), (4, (1, 1))])
def test_corner_cases_are_finite(classes, shape):
    probs = torch.zeros(2, classes, *shape)
    probs[:, 0] = 1
    values, gradient = value_and_gradient(lambda p: all_terms(p, torch.zeros(2, *shape, dtype=torch.long)), probs)
    assert values.isfinite().all()
    assert gradient.isfinite().all()


def test_a_fully_ignored_batch_gives_zero_with_zero_gradient():
    target = torch.full((2, 5, 7), 255)

    def losses(p):
        return torch.stack([*all_terms(p, target), cross_entropy(p.log(), target), soft_dice_loss(p, target)])

    values, gradient = value_and_gradient(losses, torch.rand(2, 4, 5, 7).softmax(dim=1))
    assert not values.any()
    assert not gradient.any()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_changes_nothing(dtype):
    probs, target = (3 * torch.randn(1, 4, 512, 640)).softmax(dim=1).to(dtype), torch.randint(4, (1, 512, 640))
    with torch.autocast("cpu", dtype):
        inside = all_terms(probs, target)
    assert inside.dtype == torch.float32
    torch.testing.assert_close(inside, all_terms(probs.double(), target).float(), rtol=1e-4, atol=0)


def test_torch_compile_gets_through_in_one_graph_and_notices_another_order():
    probs, target = (3 * torch.randn(2, 5, 6, 9)).softmax(dim=1), torch.randint(5, (2, 6, 9))
    compiled = torch.compile(all_terms, fullgraph=True, backend="aot_eager")
    for order in (None, TREE, ClassOrder.chain(5, allow=[(0, 4)])):
        assert_same(lambda p, o=order: compiled(p, target, o), lambda p, o=order: all_terms(p, target, o), probs)


def test_no_value_is_read_on_the_host():
    from torch._subclasses import FakeTensorMode

    all_terms(torch.rand(1, 5, 2, 3), torch.zeros(1, 2, 3, dtype=torch.long), TREE)  # makes the real tables
    with FakeTensorMode(allow_non_fake_inputs=True):  # these tensors have no values to read
        assert all_terms(torch.rand(2, 5, 6, 9), torch.randint(5, (2, 6, 9)), TREE, validate_args=False).shape == (4,)


def test_tables_first_made_in_inference_mode_can_be_trained_with():
    order, target = ClassOrder.chain(11, allow=[(2, 9)]), torch.zeros(1, 3, 4, dtype=torch.long)
    with torch.inference_mode():
        all_terms(torch.rand(1, 11, 3, 4), target, order)
    assert value_and_gradient(lambda p: all_terms(p, target, order), torch.rand(1, 11, 3, 4))[1].any()


def test_base_losses_match_their_references():
    logits, target, weights = torch.randn(2, 4, 5, 7), torch.randint(3, (2, 5, 7)), torch.tensor([1, 2, 0.5, 3])
    target[0, 0] = 255
    expected = torch.nn.functional.cross_entropy(logits, target, weights, ignore_index=255)
    torch.testing.assert_close(cross_entropy(logits.log_softmax(dim=1), target, weights), expected)
    p, true = logits.softmax(dim=1).movedim(1, -1)[target != 255], target[target != 255]
    dice = [2 * p[true == k, k].sum() / (p[:, k].sum() + (true == k).sum()) for k in range(3)]
    torch.testing.assert_close(soft_dice_loss(logits.softmax(dim=1), target), 1 - sum(dice) / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: csnp_loss(p, TREE), "3 channels, but the order has 5"),
        (lambda p: csnp_loss(p[0]), "expected scores of shape"),
        (lambda p: csdt_loss(p, form="near"), "choose from proximity, distance"),
        (lambda p: o2_loss(p, torch.zeros(1, 5, 4)), "target has shape"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(OrdsegError, match=message):
        call(torch.rand(1, 3, 4, 5))
