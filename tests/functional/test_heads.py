import pytest
import torch

from ordseg import ClassOrder
from ordseg.errors import OrdsegError
from ordseg.functional import unimodal_pixels
from ordseg.functional.heads import HEADS, create_head

TREE = ClassOrder.from_edges(4, [(0, 1), (1, 2), (1, 3)])
SHUFFLED = ClassOrder.from_edges(4, [(2, 0), (0, 3), (3, 1)])


@pytest.mark.parametrize("name", HEADS)
@pytest.mark.parametrize("scale", [1, 1000])
def test_every_head_gives_finite_probabilities_and_gradients(name, scale):
    head = create_head(name, SHUFFLED)
    logits = (scale * torch.randn(2, head.channels, 3, 4, 5)).requires_grad_()
    log_probs = head.log_probs(logits)
    torch.testing.assert_close(log_probs.exp().sum(dim=1), torch.ones(2, 3, 4, 5), atol=1e-3, rtol=0)
    (head.loss(logits, log_probs, torch.randint(4, (2, 3, 4, 5)), None) + log_probs.mean()).backward()
    assert logits.grad.isfinite().all()
    assert head.loss(logits, log_probs, torch.full((2, 3, 4, 5), 255), torch.ones(4)) == 0


@pytest.mark.parametrize(
    ("name", "within", "expected"),
    [("ordinal", [0.8, 0.5, 0.1], [0.2, 0.2, 0.5, 0.1]), ("cumulative", [0.8, 0.4, 0.08], [0.2, 0.32, 0.4, 0.08])],
)
def test_sigmoid_heads_on_a_tree(name, within, expected):
    head, logits = create_head(name, TREE), torch.tensor([0.8, 0.5, 0.1]).logit().view(1, 3, 1, 1)
    assert head.log_probs(logits).exp().flatten().tolist() == pytest.approx(expected)
    reference = torch.nn.functional.binary_cross_entropy(torch.tensor(within), torch.tensor([1.0, 0, 1]))
    torch.testing.assert_close(head.loss(logits, None, torch.tensor([[[3]]]), None), reference)


@pytest.mark.parametrize("order", [ClassOrder.chain(2), ClassOrder.chain(19), SHUFFLED])
@pytest.mark.parametrize("scale", [0.01, 5, 300])
def test_the_unimodal_head_always_has_one_peak(order, scale):
    logits = (scale * torch.randn(2, len(order), 40, 60)).bfloat16()
    assert unimodal_pixels(create_head("unimodal", order).log_probs(logits).exp(), order) == 1


def test_heads_refuse_orders_that_they_cannot_express():
    with pytest.raises(OrdsegError, match="needs a chain"):
        create_head("unimodal", TREE)
    with pytest.raises(OrdsegError, match="chain or a tree"):
        create_head("ordinal", ClassOrder.from_edges(3, [(0, 2), (1, 2)]))
