"""Which rules each value of the ``decode`` option enforces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ordseg.order import ClassOrder
from ordseg.rules.rule_set import Rules
from ordseg.rules.sentences import rule_lines, verdict_lines
from ordseg.rules.verdicts import Verdict, kept_rules

Decode = Literal["auto", "consistent", "argmax"]


@dataclass(frozen=True)
class Enforcement:
    """What a model's decoding does.

    Attributes:
        decode: The user's choice.
        order: The classes.
        learnt: The rules of the training masks, if any were counted.
        verdicts: What the validation set has shown about those.
        rank: The masks' number of axes.
    """

    decode: Decode
    order: ClassOrder
    learnt: Rules | None
    verdicts: Sequence[Verdict]
    rank: int

    @cached_property
    def rules(self) -> Rules:
        """The rules that are enforced. With none, the argmax stays as it is."""
        learnt = self.learnt or Rules(self.order)
        if self.decode == "consistent":
            return learnt.forbidding(Rules.of_order(self.order).contacts)
        return kept_rules(learnt, self.verdicts) if self.decode == "auto" else Rules(self.order)

    def lines(self) -> list[str]:
        """What decoding does, and then a line for each rule."""
        if self.decode == "argmax":
            return ["Decoding: argmax"]
        if self.decode == "auto" and self.learnt and self.verdicts:
            tried = verdict_lines(self.learnt, self.rank, self.verdicts)
            return ["Decoding: the rules that validation has not dropped", *tried]
        if lines := rule_lines(self.rules, self.rank, {}):
            untried = ", not tried on validation so far" if self.decode == "auto" else ""
            return [f"Decoding: these rules{untried}", *lines]
        reason = "no training masks were counted" if self.learnt is None else "there are no rules"
        return [f"Decoding: argmax, since {reason}"]

    def __str__(self) -> str:
        return "\n".join(self.lines())
