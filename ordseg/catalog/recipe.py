"""The default recipe, for the module, the commands and the config that ``inspect`` writes."""

from typing import Any, NamedTuple


class Recipe(NamedTuple):
    """The defaults of training that differ between releases.

    Attributes:
        model: Options of the module.
        data: Options of the DataModule.
        budget: The Trainer's limit for a run that sets none.
    """

    model: dict[str, Any]
    data: dict[str, Any]
    budget: dict[str, int]

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in (self.model | self.data | self.budget).items())


RECIPE = Recipe(model={"dice_weight": 1.0}, data={"learn_rules": True, "group_by": "auto"}, budget={"max_steps": 2000})
"""The winner of configs/studies/methods.yaml."""
