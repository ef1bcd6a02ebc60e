"""The paper's five class trees for driving scenes, and the mask values of each class."""

from typing import Literal, NamedTuple, get_args

from ordseg.errors import check_choice
from ordseg.files.codes import LabelCodes
from ordseg.order import ClassOrder

Tree = Literal[
    "reduced", "wroadagents", "wroadagents_nodrivable", "wroadagents_noabstract", "wroadagents_nodrivable_noabstract"
]
Void = Literal["bdd", "paper"]


class _Node(NamedTuple):
    parent: str | None
    bdd: tuple[int, ...] = ()
    cityscapes: tuple[int, ...] = ()


# BDD's semantic masks hold train ids, and Cityscapes' hold ids. A node without values is abstract.
_NODES = {
    "unknown": _Node(None, (255,), (0, 1, 2, 3)),
    "environment": _Node("unknown", tuple(range(2, 11)), (*range(11, 24), 4, 5, 6)),
    "road": _Node("environment", (0,), (7, 9, 10)),
    "sidewalk": _Node("road", (1,), (8,)),
    "road agents": _Node("road"),
    "human": _Node("road agents"),
    "person": _Node("human", (11,), (24,)),
    "rider": _Node("human", (12,), (25,)),
    "two wheels": _Node("road agents"),
    "motorcycle": _Node("two wheels", (17,), (32,)),
    "bicycle": _Node("two wheels", (18,), (33,)),
    "other vehicles": _Node("road agents"),
    "car": _Node("other vehicles", (13,), (26,)),
    "truck": _Node("other vehicles", (14,), (27, 29, 30)),
    "bus": _Node("other vehicles", (15,), (28,)),
    "train": _Node("other vehicles", (16,), (31,)),
    # These two come from the drivable masks; 19 and 20 are only the values that predictions are written in.
    "drivable area": _Node("road", (19,)),
    "ego lane": _Node("drivable area", (20,)),
}
DRIVABLE = ("drivable area", "ego lane")
# Cityscapes' static, dynamic, ground, parking, rail track, guard rail, bridge, tunnel, pole group, caravan and trailer
_VOID_IN_BDD = (4, 5, 6, 9, 10, 14, 15, 16, 18, 29, 30)


def driving_classes(
    tree: Tree, source: Literal["bdd", "cityscapes"], void: Void = "bdd"
) -> tuple[ClassOrder, LabelCodes]:
    """The order and the codes of a tree. Abstract classes are contracted, as in the ``noabstract`` trees."""
    check_choice("tree", tree, get_args(Tree))
    check_choice("void", void, get_args(Void))
    nodes = {name: node for name, node in _NODES.items() if "nodrivable" not in tree or name not in DRIVABLE}
    if tree == "reduced":
        nodes = {name: node for name, node in nodes.items() if name in (*list(nodes)[:5], *DRIVABLE)}
        nodes["road agents"] = _Node("road", (13, 11, 12, *range(14, 19)))
    edges = [(node.parent, name) for name, node in nodes.items() if node.parent]
    order = ClassOrder.from_edges(nodes, edges, abstract=[name for name, node in nodes.items() if not node.bdd])
    codes = [getattr(nodes[name], source) for name in order.names]
    if source == "cityscapes" and void == "bdd":
        codes = [tuple(code for code in own if code not in _VOID_IN_BDD) for own in codes]
        codes[order.names.index("unknown")] += _VOID_IN_BDD
    return order, LabelCodes(tuple(codes))
