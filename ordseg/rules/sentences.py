"""Rules in plain words."""

from collections.abc import Mapping, Sequence

from ordseg.errors import short_list
from ordseg.rules.rule_set import AXES, CONTACTS, CONTACTS_ACROSS_SLICES, STACK, STEPS, Pairs, Rules, Stack
from ordseg.rules.verdicts import Verdict

_DIRECTIONS = {
    AXES["depth"]: "From the first slice to the last, each line",
    AXES["vertical"]: "From top to bottom, each column",
    AXES["horizontal"]: "From left to right, each row",
}


def sentences(rules: Rules, rank: int) -> dict[str, str]:
    """What each rule says, by its name."""
    names = rules.order.names
    said = {CONTACTS: _contacts(rules)}
    if rank == 3:
        across = _pairs(rules, rules.forbidden_along(AXES["depth"]))
        said[CONTACTS_ACROSS_SLICES] = f"From one slice to the next, these never touch: {across}"
    if rules.stack:
        said |= {STACK: _stack(rules, rules.stack), STEPS: _steps(rules.stack, rank)}
    for label, most in rules.pieces:
        inside = ", with all inside it," if rules.region(label).sum() > 1 else ""
        said[rules.pieces_name(label)] = f"{names[label]}{inside} has at most {most} piece{'s' * (most > 1)}"
    return {name: said[name] for name in rules.names(rank)}


def rule_lines(rules: Rules, rank: int, remarks: Mapping[str, object]) -> list[str]:
    """An indented line for each rule, with any remark on it."""
    return [
        f"  {sentence}" + (f" ({remarks[name]})" if name in remarks else "")
        for name, sentence in sentences(rules, rank).items()
    ]


def verdict_lines(rules: Rules, rank: int, verdicts: Sequence[Verdict]) -> list[str]:
    """:func:`rule_lines` with what validation has shown. A limit on steps falls with its stack."""
    remarks: dict[str, object] = dict.fromkeys(rules.names(rank), "enforced, but not tried on validation")
    if any(verdict.rule == STACK and not verdict.kept for verdict in verdicts):
        remarks[STEPS] = "dropped with the stack"
    remarks |= {verdict.rule: verdict for verdict in verdicts}
    return rule_lines(rules, rank, remarks)


def _contacts(rules: Rules) -> str:
    vertical, horizontal = (rules.forbidden_along(AXES[name]) for name in ("vertical", "horizontal"))
    groups = {
        "never touch": tuple(pair for pair in vertical if pair in horizontal),
        "never lie one above the other": tuple(pair for pair in vertical if pair not in horizontal),
        "never lie side by side": tuple(pair for pair in horizontal if pair not in vertical),
    }
    return ". ".join(f"These {words}: {_pairs(rules, pairs)}" for words, pairs in groups.items() if pairs)


def _pairs(rules: Rules, pairs: Pairs) -> str:
    return short_list(map("/".join, rules.order.named(pairs)))


def _stack(rules: Rules, stack: Stack) -> str:
    names = rules.order.names
    parts = [f"{_DIRECTIONS[stack.axis]} passes through {', '.join(names[label] for label in stack.levels)}"]
    if len(stack.may_vanish) == len(stack.levels):
        parts.append("any of them may thin to nothing")
    elif stack.may_vanish:
        vanishing = dict.fromkeys(names[stack.levels[place]] for place in stack.may_vanish)
        parts.append(f"{', '.join(vanishing)} may thin to nothing")
    if rules.free:
        parts.append(f"{', '.join(names[label] for label in rules.free)} may lie anywhere")
    return "; ".join(parts)


def _steps(stack: Stack, rank: int) -> str:
    units = {"depth": "slice", "vertical": "row", "horizontal": "column"}
    limits = [
        f"{_span(step)} pixels from one {units[name]} to the next"
        for name, axis in AXES.items()
        if -axis <= rank and (step := stack.max_steps[axis]) is not None
    ]
    return f"A surface between two layers moves at most {', and '.join(limits)}"


def _span(steps: int | tuple[int, ...]) -> str:
    return str(steps) if isinstance(steps, int) else f"{min(steps)} to {max(steps)}"
