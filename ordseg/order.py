"""The order of the classes, and the tables that follow from it."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError

IGNORE = 255
"""The label of pixels that count in no loss and no score."""

UNLABELLED = 254
"""The label of pixels without truth, which feed only the terms that need none."""

MAX_CLASSES = 254

LabelPair = tuple[int, int]
ClassPairs = Iterable[Sequence[str | int]]


@dataclass(frozen=True)
class ClassOrder:
    """Which class lies inside which, and so which classes may touch.

    Build one with :meth:`chain` or :meth:`from_edges`. Two classes may touch if one lies directly inside
    the other, if they are on different branches, or if the pair is allowed.

    Attributes:
        names: One name per label and output channel. Abstract classes are not among them.
        edges: ``(outer, inner)`` labels for each class directly inside another.
        allowed: Pairs of labels that may touch whatever the edges say.
        key: The order without its names, as a string to cache tables by.

    Example:
        >>> eye = ClassOrder.chain(["background", "sclera", "iris", "pupil"], allow=[("background", "iris")])
        >>> eye.named(eye.forbidden_pairs)
        [('background', 'pupil'), ('sclera', 'pupil')]
    """

    names: tuple[str, ...]
    edges: tuple[LabelPair, ...]
    allowed: tuple[LabelPair, ...] = ()
    key: str = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", json.dumps([len(self.names), self.edges, self.allowed]))

    @classmethod
    def chain(cls, classes: int | Iterable[str], allow: ClassPairs = ()) -> Self:
        """An order in which each class lies inside the one before it.

        Args:
            classes: The names, outermost first, or their number.
            allow: Pairs that may touch anyway.

        Returns:
            The order.
        """
        names = _names(classes)
        return cls.from_edges(names, pairwise(range(len(names))), allow)

    @classmethod
    def from_edges(
        cls, classes: int | Iterable[str], edges: ClassPairs, allow: ClassPairs = (), abstract: Iterable[str | int] = ()
    ) -> Self:
        """A tree or any acyclic graph. Refer to a class by its name or its position in ``classes``.

        Args:
            classes: The names, or their number.
            edges: An ``(outer, inner)`` pair for each class directly inside another.
            allow: Pairs that may touch anyway. An abstract class stands for all the classes inside it.
            abstract: Classes that group others and own no pixel. They get no label, and their children
                hang from their parents.

        Returns:
            The order.
        """
        names = _names(classes)
        links = positions_of(edges, names, "edges")
        hidden = {position_of(name, names, "abstract") for name in abstract}
        if repeated := _repeated(links):
            raise OrdsegError(f"edges lists {' > '.join(names[k] for k in repeated[0])} twice; remove one")
        children = [[inner for outer, inner in links if outer == k] for k in range(len(names))]
        try:
            TopologicalSorter(dict(enumerate(children))).prepare()
        except CycleError as error:
            cycle = " > ".join(names[k] for k in reversed(error.args[1]))
            raise OrdsegError(f"edges form a cycle, {cycle}; a class cannot lie inside itself") from None

        label = {k: index for index, k in enumerate(k for k in range(len(names)) if k not in hidden)}
        if not 2 <= len(label) <= MAX_CLASSES:
            raise OrdsegError(f"an order needs 2 to {MAX_CLASSES} classes that own pixels, not {len(label)}")

        def contract(k: int) -> set[int]:
            return {label[k]} if k in label else set().union(*map(contract, children[k]))

        def inside(k: int) -> set[int]:
            return contract(k).union(*map(inside, children[k]))

        def members(k: int) -> set[int]:
            return inside(k) if k in hidden else {label[k]}

        kept = {(label[outer], n) for outer, inner in links if outer in label for n in contract(inner)}
        order = cls(tuple(names[k] for k in label), tuple(sorted(kept)))
        permitted = positions_of(allow, names, "allow")
        return order.allowing((m, n) for a, b in permitted for m in members(a) for n in members(b))

    def allowing(self, pairs: ClassPairs) -> Self:
        """This order with further pairs that may touch."""
        added = {(min(pair), max(pair)) for pair in positions_of(pairs, self.names, "allow")}
        return replace(self, allowed=tuple(sorted({*self.allowed, *added})))

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        if self.is_chain:
            text = " > ".join(self.names[k] for k in np.argsort(self.depth))
        else:
            text = ", ".join(map(" > ".join, self.named(self.edges))) or f"{', '.join(self.names)} (unordered)"
        return text + (f"; may touch: {self.describe(self.allowed)}" if self.allowed else "")

    def named(self, pairs: Iterable[LabelPair]) -> list[tuple[str, str]]:
        """Pairs of labels as pairs of names."""
        return [(self.names[a], self.names[b]) for a, b in pairs]

    def describe(self, pairs: Iterable[LabelPair]) -> str:
        """Pairs of labels as text for a message."""
        return ", ".join(map("/".join, self.named(pairs)))

    @cached_property
    def steps(self) -> NDArray[np.int64]:
        """``[m, n]``: the length of the shortest path from m inwards to n, or 0 where there is none."""
        return shortest_paths(len(self), self.edges)

    @cached_property
    def distance(self) -> NDArray[np.int64]:
        """``[m, n]``: steps between two classes along edges in either direction; 1 if nothing joins them."""
        joined = shortest_paths(len(self), [*self.edges, *((n, m) for m, n in self.edges)])
        return np.maximum(joined, 1 - np.eye(len(self), dtype=np.int64))

    @cached_property
    def cost(self) -> NDArray[np.int64]:
        """``[m, n]``: the number of classes that a contact skips. Above 0, the contact is forbidden."""
        cost: NDArray[np.int64] = (np.maximum(self.steps, self.steps.T) - 1).clip(min=0)
        for a, b in self.allowed:
            cost[a, b] = cost[b, a] = 0
        return cost

    @cached_property
    def forbidden_pairs(self) -> tuple[LabelPair, ...]:
        """The pairs of labels that must not touch, lower label first."""
        return tuple((a, b) for a, b in np.argwhere(np.triu(self.cost)).tolist())

    @cached_property
    def contains(self) -> NDArray[np.bool_]:
        """``[m, n]``: n is m, or lies inside it."""
        return (self.steps > 0) | np.eye(len(self), dtype=bool)

    @cached_property
    def slopes(self) -> NDArray[np.int64]:
        """``[edge, c]``: 1 if probability should rise along the edge given class c, -1 if fall, 0 if free."""
        outer, inner = np.array(self.edges, dtype=np.int64).reshape(-1, 2).T
        return self.contains[inner].astype(np.int64) - self.contains[:, outer].T

    @cached_property
    def depth(self) -> NDArray[np.int64]:
        """How many classes each class lies inside. It grows along every edge."""
        return np.asarray((self.steps > 0).sum(axis=0))

    @cached_property
    def is_tree(self) -> bool:
        """One class is outermost, and every other has one parent. Chains are trees."""
        return len(self.edges) == len({inner for _, inner in self.edges}) == len(self) - 1

    @cached_property
    def is_chain(self) -> bool:
        """The classes form one line, in whatever order they are listed."""
        return self.is_tree and len({outer for outer, _ in self.edges}) == len(self.edges)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, from which ``from_edges(**values)`` rebuilds the order."""
        return {
            "classes": list(self.names),
            "edges": [list(pair) for pair in self.edges],
            "allow": [list(pair) for pair in self.allowed],
        }


def _names(classes: int | Iterable[str]) -> list[str]:
    names = [str(name) for name in (range(classes) if isinstance(classes, int | np.integer) else classes)]
    if repeated := _repeated(names):
        raise OrdsegError(f"class {repeated[0]!r} is listed twice; give each class its own name")
    return names


def _repeated(items: Iterable[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def position_of(name: str | int, names: Sequence[str], argument: str) -> int:
    """The label of a class that the option ``argument`` gives by name or by position."""
    if isinstance(name, str) and name in names:
        return names.index(name)
    if isinstance(name, int | np.integer) and 0 <= name < len(names):
        return int(name)
    raise OrdsegError(f"{argument} names the unknown class {name!r}; the classes are {', '.join(names)}")


def positions_of(pairs: ClassPairs, names: Sequence[str], argument: str) -> list[LabelPair]:
    """:func:`position_of` for pairs of classes."""
    positions = []
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2:
            raise OrdsegError(f"{argument} holds {pair!r}; each entry must be a pair of classes")
        positions.append((position_of(pair[0], names, argument), position_of(pair[1], names, argument)))
    return positions


def shortest_paths(count: int, edges: Iterable[LabelPair]) -> NDArray[np.int64]:
    """``[m, n]``: the length of the shortest path along directed edges, or 0 where there is none."""
    length = np.where(np.eye(count), 0, np.inf)
    for edge in edges:
        length[edge] = 1
    for via in range(count):
        length = np.minimum(length, length[:, via, None] + length[via])
    return np.where(np.isfinite(length), length, 0).astype(np.int64)
