"""The rules that say what a valid mask is."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ordseg.order import ClassOrder, LabelPair

AXES = {"depth": -3, "vertical": -2, "horizontal": -1}
"""Array axes are counted from the last, so that one set of rules fits pictures and volumes."""

CONTACTS, CONTACTS_ACROSS_SLICES, STACK, STEPS = "contacts", "contacts across slices", "stack", "steps"
MAX_LEVELS = 62

Pairs = tuple[LabelPair, ...]
MaxStep = int | tuple[int, ...] | None


@dataclass(frozen=True)
class Stack:
    """The sequence of classes that each column passes through.

    Args:
        levels: The class of each level, from the first pixel of a column to its last. A class may repeat.
        axis: The axis that the columns run along.
        may_vanish: The positions of the levels that may thin to nothing. The others have a pixel in every column.
        max_steps: For depth, vertical and horizontal: how far the surface between two levels may move from one
            column to the next along that axis. One number, or one for each surface. None sets no limit.

    Example:
        >>> sorted(Stack((0, 1, 2, 0), may_vanish=(2,)).touching)
        [(0, 1), (0, 2), (1, 2)]
    """

    levels: tuple[int, ...]
    axis: int = AXES["vertical"]
    may_vanish: tuple[int, ...] = ()
    max_steps: tuple[MaxStep, ...] = (None, None, None)

    @cached_property
    def always_there(self) -> NDArray[np.bool_]:
        """For each level, whether it has a pixel in every column."""
        return ~np.isin(np.arange(len(self.levels)), self.may_vanish)

    def furthest_below(self, level: int) -> int:
        """The last level that can directly follow ``level`` in a column, with all those between vanished."""
        later = range(level + 1, len(self.levels))
        return next((other for other in later if self.always_there[other]), len(self.levels) - 1)

    @cached_property
    def touching(self) -> frozenset[LabelPair]:
        """The pairs of classes that can meet within a column, lower label first."""
        return frozenset(
            (min(label, other), max(label, other))
            for level, label in enumerate(self.levels)
            for other in self.levels[level + 1 : self.furthest_below(level) + 1]
        )

    @property
    def has_step_limit(self) -> bool:
        """Whether its surfaces are kept from spiking."""
        return any(step is not None for step in self.max_steps)


@dataclass(frozen=True)
class Rules:
    """Says which masks are valid. Decoding returns only those.

    Args:
        order: The classes, and which lies inside which.
        contacts: For depth, vertical and horizontal: the pairs of classes that are never neighbours along that axis.
        stack: The sequence that each column passes through, if the classes are stacked.
        free: The classes that may interrupt the others anywhere.
        pieces: Pairs of a class and the most connected pieces that it has, together with all that lies inside it.

    Example:
        >>> rules = Rules.of_order(ClassOrder.chain(["background", "wall", "cavity"]))
        >>> replace(rules, pieces=((1, 1),)).names(rank=2)
        ['contacts', 'pieces of wall']
    """

    order: ClassOrder
    contacts: tuple[Pairs, ...] = ((), (), ())
    stack: Stack | None = None
    free: tuple[int, ...] = ()
    pieces: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of_order(cls, order: ClassOrder) -> Self:
        """The rules that forbid what ``order`` forbids, along every axis."""
        return cls(order, (order.forbidden_pairs,) * len(AXES))

    def forbidden_along(self, axis: int) -> Pairs:
        """The contacts that are ruled out along an axis. None involves a free class, or contradicts the stack."""
        needed = self.stack.touching if self.stack else frozenset()
        return tuple(pair for pair in self.contacts[axis] if pair not in needed and not set(pair) & set(self.free))

    def forbidden(self, rank: int) -> NDArray[np.bool_]:
        """``[axis, a, b]``: :meth:`forbidden_along` as a symmetric table, for masks of ``rank`` axes."""
        return self._forbidden[-rank:]

    def region(self, label: int) -> NDArray[np.bool_]:
        """For each class, whether it is ``label`` or lies inside it. A free class is a region of its own."""
        is_free = np.isin(np.arange(len(self.order)), self.free)
        itself = np.arange(len(self.order)) == label
        return np.asarray(itself if is_free[label] else self.order.contains[label] & ~is_free)

    def as_order(self, rank: int) -> ClassOrder:
        """The order, with every contact allowed that the rules permit along any axis. Regularizers follow this."""
        everywhere = np.logical_and.reduce(self.forbidden(rank))
        return self.order.allowing(pair for pair in self.order.forbidden_pairs if not everywhere[pair])

    def by_name(self, rank: int) -> dict[str, object]:
        """Each rule that can be dropped by itself, with a value that differs between any two forms of it."""
        in_slices = self.forbidden_along(AXES["vertical"]), self.forbidden_along(AXES["horizontal"])
        stack = self.stack
        rules = {
            CONTACTS: any(in_slices) and in_slices,
            CONTACTS_ACROSS_SLICES: rank == 3 and self.forbidden_along(AXES["depth"]),
            STACK: stack and (stack.levels, stack.axis, stack.may_vanish, self.free),
            STEPS: stack and stack.has_step_limit and stack,
        }
        pieces: dict[str, object] = {self.pieces_name(label): (most, self.free) for label, most in self.pieces}
        return {name: value for name, value in rules.items() if value} | pieces

    def names(self, rank: int) -> list[str]:
        """The keys of :meth:`by_name`."""
        return list(self.by_name(rank))

    def pieces_name(self, label: int) -> str:
        """The name of the rule on a class's pieces."""
        return f"pieces of {self.order.names[label]}"

    def without(self, names: Iterable[str]) -> Self:
        """These rules but for those of the given :meth:`names`."""
        dropped = set(names)
        kinds = CONTACTS_ACROSS_SLICES, CONTACTS, CONTACTS
        contacts = tuple(
            () if kind in dropped else self.forbidden_along(axis)
            for kind, axis in zip(kinds, AXES.values(), strict=True)
        )
        stack = None if STACK in dropped else self.stack
        if stack and STEPS in dropped:
            stack = replace(stack, max_steps=(None,) * len(AXES))
        pieces = tuple((label, most) for label, most in self.pieces if self.pieces_name(label) not in dropped)
        return replace(self, contacts=contacts, stack=stack, pieces=pieces)

    def forbidding(self, contacts: Iterable[Iterable[LabelPair]]) -> Self:
        """These rules with further pairs for depth, vertical and horizontal."""
        merged = (tuple(sorted({*ours, *more})) for ours, more in zip(self.contacts, contacts, strict=True))
        return replace(self, contacts=tuple(merged))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for a checkpoint or for JSON."""
        stack = asdict(self.stack) if self.stack else None
        plain = {"contacts": self.contacts, "free": self.free, "pieces": self.pieces}
        return {"order": self.order.to_dict(), "stack": stack} | plain

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of :meth:`to_dict`."""
        stack = Stack(**{name: _frozen(value) for name, value in values["stack"].items()}) if values["stack"] else None
        contacts, free, pieces = (_frozen(values[name]) for name in ("contacts", "free", "pieces"))
        return cls(ClassOrder.from_edges(**values["order"]), contacts, stack, free, pieces)

    @cached_property
    def _forbidden(self) -> NDArray[np.bool_]:
        table = np.zeros((len(AXES), len(self.order), len(self.order)), dtype=bool)
        for axis in AXES.values():
            for a, b in self.forbidden_along(axis):
                table[axis, a, b] = table[axis, b, a] = True
        return table


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
