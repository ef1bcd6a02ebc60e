import numpy as np
import pytest
from hypothesis import given

from ordseg import ClassOrder
from ordseg.errors import OrdsegError
from tests import literal


def test_a_chain_costs_the_classes_that_a_contact_skips():
    assert ClassOrder.chain(4).cost.tolist() == [[0, 0, 1, 2], [0, 0, 0, 1], [1, 0, 0, 0], [2, 1, 0, 0]]


@given(literal.orders())
def test_cost_matches_the_definition_and_survives_plain_values(order):
    np.testing.assert_array_equal(order.cost, literal.cost(order))
    assert ClassOrder.from_edges(**order.to_dict()) == order


def test_abstract_classes_are_contracted_and_stand_for_their_members():
    names = ["scene", "road", "agents", "human", "person", "car"]
    edges = [("scene", "road"), ("road", "agents"), ("agents", "human"), ("human", "person"), ("agents", "car")]
    order = ClassOrder.from_edges(names, edges, abstract=["agents", "human"])
    assert order == ClassOrder.from_edges(["scene", "road", "person", "car"], [(0, 1), (1, 2), (1, 3)])
    assert order.forbidden_pairs == ((0, 2), (0, 3))
    assert not ClassOrder.from_edges(names, edges, [("scene", "agents")], ["agents", "human"]).forbidden_pairs


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ClassOrder.chain(["a", "b", "a"]), "'a' is listed twice"),
        (lambda: ClassOrder.chain(["a", "b"], allow=[("a", "z")]), "unknown class 'z'"),
        (lambda: ClassOrder.chain(3, allow=("0", "2")), "must be a pair"),
        (lambda: ClassOrder.chain(1), "2 to 254"),
        (lambda: ClassOrder.from_edges(3, [(0, 3)]), "unknown class 3"),
        (lambda: ClassOrder.from_edges(3, [(0, 1), (0, 1)]), "0 > 1 twice"),
        (lambda: ClassOrder.from_edges(2, [(1, 1)]), "cycle, 1 > 1"),
        (lambda: ClassOrder.from_edges(list("abc"), ["ab"]), "must be a pair"),
        (lambda: ClassOrder.from_edges(list("abc"), [(0, 1), (1, 2), (2, 0)]), "cycle, a > b > c > a"),
    ],
)
def test_errors_name_the_cause(build, message):
    with pytest.raises(OrdsegError, match=message):
        build()
