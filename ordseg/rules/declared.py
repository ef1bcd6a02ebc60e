"""The rules that a config states. Whatever it leaves out is learnt from the training masks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

from ordseg.errors import OrdsegError, check_choice
from ordseg.order import ClassOrder, ClassPairs, position_of, positions_of
from ordseg.rules.contact_graph import root_class, steps_between
from ordseg.rules.rule_set import AXES, MAX_LEVELS, MaxStep, Pairs, Rules, Stack

KEYS = ("stack", "stack_axis", "may_vanish", "max_step", "free", "pieces", "forbid")
"""Those of a config's data section."""


@dataclass(frozen=True)
class DeclaredRules:
    """The values of ``KEYS``, checked, and with labels in place of names. None is a key that was left out."""

    order: ClassOrder
    levels: tuple[int, ...] | None = None
    axis: int | None = None
    may_vanish: tuple[int, ...] | None = None
    max_steps: tuple[MaxStep, ...] | None = None
    free: tuple[int, ...] | None = None
    pieces: tuple[tuple[int, int], ...] | None = None
    forbid: tuple[Pairs, ...] | None = None

    @classmethod
    def parse(
        cls,
        order: ClassOrder,
        stack: Sequence[str] | None = None,
        stack_axis: str | None = None,
        may_vanish: Sequence[str | int] | None = None,
        max_step: int | Sequence[int] | Mapping[str, int | Sequence[int]] | None = None,
        free: Sequence[str] | None = None,
        pieces: Mapping[str, int] | None = None,
        forbid: ClassPairs | Mapping[str, ClassPairs] | None = None,
    ) -> Self:
        """From the options of these names, which :class:`OrdinalDataModule` describes."""
        levels = _labels(stack, order, "stack")
        if stack_axis is not None:
            check_choice("stack_axis", stack_axis, AXES)
        if stack is None and (may_vanish or max_step or stack_axis):
            raise OrdsegError("stack_axis, may_vanish and max_step describe a `stack`; declare that too")
        declared = cls(
            order,
            levels,
            None if stack_axis is None else AXES[stack_axis],
            None if may_vanish is None or not levels else _vanishing_levels(may_vanish, levels, order),
            None if max_step is None else _max_steps(max_step, surfaces=len(levels or ()) - 1),
            _labels(free, order, "free"),
            None if pieces is None else _pieces(pieces, order),
            None if forbid is None else _forbidden(forbid, order),
        )
        # Anything that cannot be obeyed is refused now. Which layers vanish may yet be learnt.
        replace(declared, may_vanish=declared.may_vanish or ()).over(Rules.of_order(order))
        return declared

    def over(self, others: Rules) -> Rules:
        """Rules that are as declared, and in all else like ``others``, which were learnt for the same classes."""
        newly_allowed = set(self.order.allowed) - set(others.order.allowed)
        beneath = set(self.order.forbidden_pairs) if self.forbid is not None else None
        contacts = tuple(
            tuple(pair for pair in pairs if pair not in newly_allowed and (beneath is None or pair in beneath))
            for pairs in others.contacts
        )
        rules = Rules(
            self.order,
            contacts,
            self._stack_over(others.stack),
            others.free if self.free is None else self.free,
            others.pieces if self.pieces is None else self.pieces,
        ).forbidding(self.forbid or ((), (), ()))
        _check_can_be_obeyed(rules)
        for axis, pairs in zip(AXES.values(), self.forbid or (), strict=False):
            if lifted := [pair for pair in pairs if pair not in rules.forbidden_along(axis)]:
                raise OrdsegError(
                    f"forbid lists {self.order.describe(lifted)}, but `free` or the stack lets them touch; "
                    "take the pair out, or change `free` or `may_vanish`"
                )
        return rules

    def _stack_over(self, other: Stack | None) -> Stack | None:
        if not self.levels:
            return other if self.levels is None else None
        if other is None or other.levels != self.levels or self.axis not in (None, other.axis):
            # Without masks to learn from, no layer is taken to be always there, and no surface to be smooth.
            other = Stack(self.levels, self.axis or AXES["vertical"], may_vanish=tuple(range(len(self.levels))))
        may_vanish = other.may_vanish if self.may_vanish is None else self.may_vanish
        max_steps = list(other.max_steps if self.max_steps is None else self.max_steps)
        if [axis for axis in AXES.values() if max_steps[axis] is not None] == [other.axis]:
            raise OrdsegError("max_step names the stack's own axis; name one along which its columns lie side by side")
        max_steps[other.axis] = None
        return replace(other, may_vanish=may_vanish, max_steps=tuple(max_steps))


def as_keys(rules: Rules, rank: int) -> dict[str, Any]:
    """The keys that declare ``rules`` beside ``allow``. Those that would be empty are left out."""
    names, axes = rules.order.names, {name: axis for name, axis in AXES.items() if -axis <= rank}
    keys: dict[str, Any] = {}
    if stack := rules.stack:
        keys["stack"] = [names[label] for label in stack.levels]
        keys["stack_axis"] = next(name for name, axis in axes.items() if axis == stack.axis)
        keys["may_vanish"] = [
            place if stack.levels.count(stack.levels[place]) > 1 else names[stack.levels[place]]
            for place in stack.may_vanish
        ]
        keys["max_step"] = {name: step for name, axis in axes.items() if (step := stack.max_steps[axis]) is not None}
    by_order = set(rules.as_order(rank).forbidden_pairs)
    further = {
        name: rules.order.named(pair for pair in rules.forbidden_along(axis) if pair not in by_order)
        for name, axis in axes.items()
    }
    is_same_along_all = all(pairs == further["horizontal"] for pairs in further.values())
    optional = {
        "free": [names[label] for label in rules.free],
        "pieces": {names[label]: most for label, most in rules.pieces},
        "forbid": further["horizontal"]
        if is_same_along_all
        else {name: pairs for name, pairs in further.items() if pairs},
    }
    return keys | {key: value for key, value in optional.items() if value}


def _labels(names: Sequence[str] | None, order: ClassOrder, key: str) -> tuple[int, ...] | None:
    if names is not None and not isinstance(names, list | tuple):
        raise OrdsegError(f"{key}={names!r} must be a list of class names")
    return None if names is None else tuple(position_of(str(name), order.names, key) for name in names)


def _vanishing_levels(entries: Sequence[str | int], levels: tuple[int, ...], order: ClassOrder) -> tuple[int, ...]:
    places = set()
    for entry in entries if isinstance(entries, list | tuple) else [entries]:
        found = {place for place, label in enumerate(levels) if entry in (place, order.names[label])}
        if not found:
            raise OrdsegError(f"may_vanish lists {entry!r}, which is neither a class in `stack` nor a place in it")
        places |= found
    return tuple(sorted(places))


def _max_steps(value: Any, surfaces: int) -> tuple[MaxStep, ...]:
    limits = tuple(tuple(each) if isinstance(each, list | tuple) else each for each in _by_axis(value, "max_step"))
    for limit in (each for each in limits if each is not None):
        steps = limit if isinstance(limit, tuple) else (limit,) * surfaces
        if surfaces > 0 and (len(steps) != surfaces or not all(isinstance(step, int) and step >= 1 for step in steps)):
            raise OrdsegError(
                f"max_step={value!r} must be a whole number of pixels, at least 1, or one for each of the stack's "
                f"{surfaces} surfaces; {{}} sets no limit"
            )
    return limits


def _pieces(value: Mapping[str, int], order: ClassOrder) -> tuple[tuple[int, int], ...]:
    if not isinstance(value, Mapping) or not all(isinstance(most, int) and most >= 1 for most in value.values()):
        raise OrdsegError(f"pieces={value!r} must give each class a whole number of at least 1, as {{cell: 1}}")
    return tuple(sorted((position_of(str(name), order.names, "pieces"), most) for name, most in value.items()))


def _forbidden(value: Any, order: ClassOrder) -> tuple[Pairs, ...]:
    along_axes = []
    for pairs in _by_axis(value, "forbid"):
        labels = sorted({(min(pair), max(pair)) for pair in positions_of(pairs or (), order.names, "forbid")})
        if needed := [(a, b) for a, b in labels if a == b or {(a, b), (b, a)} & set(order.edges)]:
            raise OrdsegError(f"forbid lists {order.describe(needed)}, which the order has side by side; change either")
        along_axes.append(tuple(labels))
    return tuple(along_axes)


def _by_axis(value: Any, key: str) -> tuple[Any, ...]:
    """A value for depth, vertical and horizontal, from one for all or from a mapping by their names."""
    if not isinstance(value, Mapping):
        return (value,) * len(AXES)
    for name in value:
        check_choice(f"{key}: axis", name, AXES)
    return tuple(value.get(name) for name in AXES)


def _check_can_be_obeyed(rules: Rules) -> None:
    names = rules.order.names
    steps_between(rules, len(AXES))
    root_class(rules)
    if rules.stack is None:
        return
    levels = rules.stack.levels
    if not 2 <= len(levels) <= MAX_LEVELS or any(one == other for one, other in pairwise(levels)):
        raise OrdsegError(f"stack needs 2 to {MAX_LEVELS} levels, each of another class than the one before it")
    for label, name in enumerate(names):
        if (label in levels) == (label in rules.free):
            raise OrdsegError(f"the class {name} must be in either `stack` or `free`, and not in both")
    if layers := [names[label] for label, _ in rules.pieces if label in levels]:
        raise OrdsegError(f"pieces names {layers[0]}, whose shape `stack` settles; only a free class can have both")
