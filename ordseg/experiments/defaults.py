"""A run ends under the defaults that it began with, even where a later release has changed them."""

import json
from pathlib import Path

from ordseg.catalog.recipe import Recipe
from ordseg.files.writing import write_json
from ordseg.report.page import METRICS

DEFAULTS_FILE = "ordseg-defaults.json"

FORMAT_1_RECIPE = Recipe(dice_weight=0.0, budget={"max_epochs": 100})
"""The runs of format 1 have no such file."""


def recipe_in(folder: Path) -> Recipe | None:
    """The default recipe of the run in ``folder``; None if no run has begun there."""
    if (folder / DEFAULTS_FILE).exists():
        return Recipe(**json.loads((folder / DEFAULTS_FILE).read_bytes()))
    has_results = (folder / METRICS).exists() or any(folder.glob("*.ckpt"))
    return FORMAT_1_RECIPE if has_results and (folder / "config.yaml").exists() else None


def record_recipe(folder: Path, recipe: Recipe) -> None:
    """Have the run in ``folder`` use ``recipe`` from now on."""
    write_json(folder / DEFAULTS_FILE, recipe._asdict())
