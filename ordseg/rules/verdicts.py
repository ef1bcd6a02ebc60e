"""Keeping a rule only if it costs next to no Dice on the validation set."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ordseg.rules.rule_set import Rules

MOST_COST = 0.003
"""In Dice, which is 0.3 points."""


DiceUnder = Callable[[list[Rules]], Sequence[float]]


class Verdict(NamedTuple):
    """The validation Dice with and without a rule, the others that were still in force being equal."""

    rule: str
    dice_with: float
    dice_without: float
    kept: bool

    def __str__(self) -> str:
        scores = f"validation Dice is {100 * self.dice_with:.2f} % with it and {100 * self.dice_without:.2f} % without"
        return f"{'kept' if self.kept else 'dropped'}: {scores}"


def judge(rules: Rules, rank: int, dice_under: DiceUnder) -> tuple[Verdict, ...]:
    """Drop the costliest rule until none costs over ``MOST_COST``, and nor do all of them together.

    Args:
        rules: Those to be tried.
        rank: The masks' number of axes.
        dice_under: Gives the validation Dice under each of several sets of rules.
    """
    dropped: dict[str, Verdict] = {}
    while True:
        verdicts, is_harmless = _try(rules.without(dropped), rank, dice_under)
        if is_harmless:
            break
        costliest = max(verdicts, key=lambda verdict: verdict.dice_without)
        dropped[costliest.rule] = costliest._replace(kept=False)

    # While several rules did the same harm, none stood out, and one that does none may have gone first.
    for name in list(dropped)[:-1]:
        with_it, is_harmless = _try(rules.without(dropped.keys() - {name}), rank, dice_under)
        if is_harmless and name in (verdict.rule for verdict in with_it):
            verdicts = with_it
            del dropped[name]
    return (*dropped.values(), *verdicts)


def _try(rules: Rules, rank: int, dice_under: DiceUnder) -> tuple[list[Verdict], bool]:
    """The Dice with and without each rule, and whether neither any one nor all together cost too much."""
    if not (names := rules.names(rank)):
        return [], True
    with_all, with_none, *without = dice_under([rules, Rules(rules.order), *(rules.without([name]) for name in names)])
    verdicts = [Verdict(name, with_all, dice, True) for name, dice in zip(names, without, strict=True)]
    return verdicts, max(with_none, *without) - with_all <= MOST_COST


def still_valid(verdicts: Sequence[Verdict], tried: Rules, now: Rules, rank: int) -> tuple[Verdict, ...]:
    """The verdicts on those of the rules that were ``tried`` which the user has not changed since."""
    before, after = tried.by_name(rank), now.by_name(rank)
    return tuple(verdict for verdict in verdicts if before[verdict.rule] == after.get(verdict.rule))


def kept_rules(rules: Rules, verdicts: Sequence[Verdict]) -> Rules:
    """The rules that no verdict has dropped."""
    return rules.without(verdict.rule for verdict in verdicts if not verdict.kept)
