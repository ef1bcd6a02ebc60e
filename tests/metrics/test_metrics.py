import pytest
import torch
from hypothesis import given
from sklearn.metrics import f1_score
from torchmetrics import MetricCollection
from torchmetrics.classification import MulticlassAccuracy

from ordseg import ClassOrder
from ordseg.errors import OrdsegError
from ordseg.functional import contact_surface, forbidden_contacts, unimodal_pixels
from ordseg.metrics import ContactSurface, SegmentationScores, UnimodalPixels
from ordseg.scores import forbidden_pixels
from tests import literal


@given(literal.batches())
def test_a_collection_pools_its_updates_like_the_definitions(batch):
    order, probs, target = batch
    metrics = MetricCollection([ContactSurface(order), UnimodalPixels(order), SegmentationScores(order)])
    for one in range(2):
        metrics.update(probs[one : one + 1], target[one : one + 1])
    result, valid, labels = metrics.compute(), target != 255, probs.argmax(dim=1)
    assert result["ContactSurface"] == pytest.approx(literal.contact_surface(labels.masked_fill(~valid, 255), order))
    assert result["UnimodalPixels"] == pytest.approx(literal.unimodal_pixels(probs, order, valid))
    assert result["dice"] == pytest.approx(
        f1_score(target[valid], labels[valid], average="macro") if valid.any() else 0
    )
    assert contact_surface(target, order) == pytest.approx(literal.contact_surface(target, order))
    assert (forbidden_contacts(target, order)[0].numpy() == forbidden_pixels(target[0].byte().numpy(), order)).all()


def test_state_is_integer_and_fixed_beside_foreign_metrics():
    order = ClassOrder.chain(19)
    ours = [ContactSurface(order), UnimodalPixels(order), SegmentationScores(order)]
    metrics = MetricCollection([*ours, MulticlassAccuracy(19, average="micro")])
    shapes = [value.shape for metric in ours for value in metric.metric_state.values()]
    for _ in range(3):
        metrics(torch.rand(2, 19, 5, 8).softmax(dim=1), torch.randint(19, (2, 5, 8)))
    states = [value for metric in ours for value in metric.metric_state.values()]
    assert [value.shape for value in states] == shapes
    assert {value.dtype for value in states} == {torch.int64}
    assert metrics.compute()["pixel_accuracy"] == pytest.approx(metrics.compute()["MulticlassAccuracy"])
    assert ours[2].per_class()["dice"].nanmean() == pytest.approx(metrics.compute()["dice"])


def test_flat_tails_are_unimodal_and_atol_forgives_small_drops():
    assert unimodal_pixels(torch.tensor([0.001, 0.997, 0.0015, 0.0005]).view(1, 4, 1, 1)) == 1
    dip = torch.tensor([0.8, 0.09, 0.11]).view(1, 3, 1, 1)
    assert (unimodal_pixels(dip), unimodal_pixels(dip, atol=0.03)) == (0, 1)


@pytest.mark.parametrize("ignore_index", [-100, 0])
def test_another_ignore_index(ignore_index):
    metric = SegmentationScores(ClassOrder.chain(3), ignore_index=ignore_index)
    assert metric(torch.tensor([[[2, 1]]]), torch.tensor([[[ignore_index, 1]]]))["dice"] == 1


def test_a_label_outside_the_classes_is_refused():
    with pytest.raises(OrdsegError, match="label 7"):
        ContactSurface(ClassOrder.chain(3)).update(torch.tensor([[[0, 7]]]))
