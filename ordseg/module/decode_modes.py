"""Which rules each value of the ``decode`` option enforces."""

from typing import Literal

from ordseg.pipeline import Pipeline
from ordseg.rules.rule_set import Rules
from ordseg.rules.sentences import rule_lines, verdict_lines
from ordseg.rules.verdicts import kept_rules

Decode = Literal["auto", "consistent", "argmax"]


def enforced_rules(decode: Decode, pipeline: Pipeline) -> Rules:
    """The rules that decoding enforces. With none, it leaves the argmax as it is."""
    order, learnt = pipeline.spec.order, pipeline.spec.rules or Rules(pipeline.spec.order)
    if decode == "consistent":
        return learnt.forbidding(Rules.of_order(order).contacts)
    return kept_rules(learnt, pipeline.verdicts) if decode == "auto" else Rules(order)


def decoding_lines(decode: Decode, pipeline: Pipeline) -> list[str]:
    """What decoding does, and then a line for each rule."""
    rules, rank = pipeline.spec.rules, pipeline.spec.rank
    if decode == "auto" and rules and pipeline.verdicts:
        return ["Decoding: the rules that validation has not dropped", *verdict_lines(rules, rank, pipeline.verdicts)]
    if lines := rule_lines(enforced_rules(decode, pipeline), rank, {}):
        return [f"Decoding: these rules{', not tried on validation so far' if decode == 'auto' else ''}", *lines]
    reason = "since no training masks were counted" if rules is None else "since there are no rules"
    return ["Decoding: argmax" if decode == "argmax" else f"Decoding: argmax, {reason}"]


def describe_decoding(decode: Decode, pipeline: Pipeline) -> str:
    """:func:`decoding_lines` for a terminal."""
    return "\n".join(decoding_lines(decode, pipeline))
