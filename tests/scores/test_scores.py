import numpy as np
import pytest
from hypothesis import given
from sklearn import metrics

from ordseg import ClassOrder, scores
from tests import literal


def test_every_measure_matches_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.choice(np.uint8([0, 1, 2, 3, 255]), (17, 29))
    predicted = np.where(random.random(truth.shape) < 0.6, truth % 4, random.integers(0, 4, truth.shape)).astype(
        np.uint8
    )
    confusion = scores.count_confusion(truth, predicted, 4)
    true, guess = truth[truth != 255].astype(int), predicted[truth != 255].astype(int)
    np.testing.assert_array_equal(confusion, metrics.confusion_matrix(true, guess))
    references = {
        "dice": metrics.f1_score,
        "jaccard": metrics.jaccard_score,
        "sensitivity": metrics.recall_score,
        "specificity": lambda a, b: metrics.recall_score(~a, ~b),
        "precision": metrics.precision_score,
        "npv": lambda a, b: metrics.precision_score(~a, ~b),
        "rand_accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.roc_auc_score,
    }
    means = scores.mean_scores(confusion, ClassOrder.chain(4))
    for name, values in scores.class_scores(confusion).items():
        expected = [references[name](true == k, guess == k) for k in range(4)]
        assert [*values, means[name]] == pytest.approx([*expected, np.mean(expected)]), name
    assert means["pixel_accuracy"] == pytest.approx(metrics.accuracy_score(true, guess))
    assert means["mean_step_error"] == pytest.approx(metrics.mean_absolute_error(true, guess))


def test_a_class_absent_from_both_is_left_out_and_from_one_scores_zero():
    confusion = scores.count_confusion(np.uint8([[0, 0, 0]]), np.uint8([[0, 0, 1]]), 3)
    assert scores.mean_scores(confusion, ClassOrder.chain(3))["dice"] == pytest.approx((0.8 + 0) / 2)


def test_steps_between_branches_go_through_their_parent():
    confusion = scores.count_confusion(np.uint8([[1]]), np.uint8([[2]]), 3)
    assert scores.mean_scores(confusion, ClassOrder.from_edges(3, [(0, 1), (0, 2)]))["mean_step_error"] == 2


@given(literal.batches())
def test_contact_surface_of_arrays_matches_the_definition(batch):
    order, _, target = batch
    contacts = sum(scores.count_contacts(labels, len(order)) for labels in target.byte().numpy())
    assert scores.contact_surface(contacts, order) == pytest.approx(literal.contact_surface(target, order))
