"""A run ends under the defaults that it began with, even where a later release has changed them."""

from typing import Any, NamedTuple

from ordseg.catalog.recipe import RECIPE, Recipe

FORMAT_1_RECIPE = Recipe(
    model={"dice_weight": 0.0}, data={"learn_rules": False, "group_by": "given"}, budget={"max_epochs": 100}
)
"""The runs of format 1 have no record of theirs."""


class EarlierDefault(NamedTuple):
    """An option of the ``model`` or ``data`` section, with its default when a run began and its default now."""

    section: str
    option: str
    then: Any
    today: Any


def earlier_defaults(recipe: Recipe) -> list[EarlierDefault]:
    """The options whose default in ``recipe`` is not today's."""
    sections = {"model": (recipe.model, RECIPE.model), "data": (recipe.data, RECIPE.data)}
    return [
        EarlierDefault(section, option, then[option], today[option])
        for section, (then, today) in sections.items()
        for option in today
        if then[option] != today[option]
    ]
