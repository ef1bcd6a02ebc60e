"""The default recipe, for the module, the commands and the config that ``inspect`` writes."""

from typing import NamedTuple


class Recipe(NamedTuple):
    """The defaults of training that a release may change.

    Attributes:
        dice_weight: The weight of the soft Dice term beside cross-entropy.
        budget: The Trainer's limit for a run that sets none.
    """

    dice_weight: float
    budget: dict[str, int]

    def __str__(self) -> str:
        return ", ".join(
            f"{name} {value:g}" for name, value in {"dice_weight": self.dice_weight, **self.budget}.items()
        )


RECIPE = Recipe(dice_weight=1.0, budget={"max_steps": 2000})
"""The winner of configs/studies/methods.yaml."""
