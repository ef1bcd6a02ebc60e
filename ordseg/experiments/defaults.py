"""A run ends under the defaults that it began with, even where a later release has changed them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from ordseg.catalog.recipe import RECIPE, Recipe
from ordseg.files.writing import write_json
from ordseg.report.page import METRICS

DEFAULTS_FILE = "ordseg-defaults.json"

FORMAT_1_RECIPE = Recipe(model={"dice_weight": 0.0}, data={"learn_rules": False}, budget={"max_epochs": 100})
"""The runs of format 1 have no such file."""


class EarlierDefault(NamedTuple):
    """An option of the ``model`` or ``data`` section, with its default when a run began and its default now."""

    section: str
    option: str
    then: Any
    today: Any


def recipe_in(folder: Path) -> Recipe | None:
    """The default recipe of the run in ``folder``; None if no run has begun there."""
    if (folder / DEFAULTS_FILE).exists():
        stored = Recipe(**json.loads((folder / DEFAULTS_FILE).read_bytes()))
        # An option that joined the recipe after the run began still had the default of format 1.
        return Recipe(FORMAT_1_RECIPE.model | stored.model, FORMAT_1_RECIPE.data | stored.data, stored.budget)
    has_results = (folder / METRICS).exists() or any(folder.glob("*.ckpt"))
    return FORMAT_1_RECIPE if has_results and (folder / "config.yaml").exists() else None


def earlier_defaults(recipe: Recipe) -> list[EarlierDefault]:
    """The options whose default in ``recipe`` is not today's."""
    sections = {"model": (recipe.model, RECIPE.model), "data": (recipe.data, RECIPE.data)}
    return [
        EarlierDefault(section, option, then[option], today[option])
        for section, (then, today) in sections.items()
        for option in today
        if then[option] != today[option]
    ]


def record_recipe(folder: Path, recipe: Recipe) -> None:
    """Have the run in ``folder`` use ``recipe`` from now on."""
    write_json(folder / DEFAULTS_FILE, recipe._asdict())
