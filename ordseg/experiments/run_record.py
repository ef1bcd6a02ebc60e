"""What a run's folder says about itself: how far the run has come, with which options, and on which data."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from ordseg.catalog.recipe import Recipe
from ordseg.errors import OrdsegError, short_list
from ordseg.experiments.defaults import FORMAT_1_RECIPE
from ordseg.files.writing import write_json
from ordseg.report.page import METRICS, RESULTS, VALIDATION

RECORD = "run.json"
CONFIG, SPLITS, HISTORY = "config.yaml", "splits.json", "history.json"
BEST, LAST, EXAMPLES = "best.ckpt", "last.ckpt", "examples.npz"
TEST_FILES = (*RESULTS, EXAMPLES, RECORD)
RUN_FILES = (*TEST_FILES, CONFIG, SPLITS, HISTORY, VALIDATION, BEST, LAST)

CONFIG_HEADER = "# Every option of an ordseg run.\n"

State = Literal["planned", "training", "trained", "finished"]

_HARMLESS = ("enable_progress_bar", "num_workers", "cache_gb", "log_every_n_steps")


@dataclass(frozen=True)
class RunRecord:
    """The contents of ``run.json``.

    Attributes:
        state: A study has ``planned`` the run, it is ``training``, it is ``trained``, or its test has ``finished``.
        defaults: The recipe that it began with.
        config: All its options. A folder that holds only a test has none.
        ckpt_path: The checkpoint that it began from.
        data: The fingerprint of each image, if its DataModule is one of ordseg's.
        notes: What the split of its test had to say, as of a leak.
    """

    state: State
    defaults: Recipe
    config: dict[str, Any] | None = None
    ckpt_path: str | None = None
    data: dict[str, str] | None = None
    notes: Sequence[str] = ()

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The record in a folder that has one."""
        try:
            values = json.loads((folder / RECORD).read_bytes())
            stored = Recipe(*values["defaults"])
            # An option that joined the recipe after the run began still had the default of format 1.
            recipe = Recipe(FORMAT_1_RECIPE.model | stored.model, FORMAT_1_RECIPE.data | stored.data, stored.budget)
            return cls(**values | {"defaults": recipe})
        except (ValueError, TypeError, KeyError):
            raise OrdsegError(f"{folder / RECORD} is from elsewhere or damaged; choose a new --out") from None

    def write(self, folder: Path, **changes: Any) -> None:
        """Make this the record of a folder, with any ``changes``."""
        write_json(folder / RECORD, asdict(replace(self, **changes)))

    def has_scores(self, folder: Path) -> bool:
        """Whether its test has finished, and the scores are still in its folder."""
        return self.state == "finished" and (folder / METRICS).exists()

    def check_same_options(self, folder: Path, config: dict[str, Any], ckpt_path: str | None) -> None:
        """Raise unless a command has this run's options."""
        before, now = flatten(self.config or {}), flatten(config)
        # A key on one side only is an option that another release has or lacks.
        differing = [
            key for key, value in now.items() if before.get(key, value) != value and not key.endswith(_HARMLESS)
        ]
        if (
            ckpt_path
            and self.data
            and ckpt_path != self.ckpt_path
            and Path(ckpt_path).parent.resolve() != folder.resolve()
        ):
            differing.append("ckpt_path")
        if differing:
            raise OrdsegError(
                f"{folder} holds another run, whose {differing[0]} differs; choose a new --out, or delete that one"
            )

    def check_same_splits(self, folder: Path, file_lists: dict[str, list[str]]) -> None:
        """For a run of format 1, whose ``splits.json`` is all that is known of its data."""
        if (folder / SPLITS).exists() and json.loads((folder / SPLITS).read_bytes()) != file_lists:
            raise OrdsegError(
                f"further runs would have other splits than {folder}, since the files have changed or ordseg now keeps "
                "more of them together; choose a new --out, or write this study's tables with --tables"
            )

    def check_same_data(self, folder: Path, data: dict[str, str]) -> None:
        """Raise, and say what has changed, unless a fingerprint is that of this run's data."""
        if self.data is None or data == self.data:
            return
        changes = {
            "new": data.keys() - self.data.keys(),
            "gone": self.data.keys() - data.keys(),
            "changed in image, mask, split or group": {
                name for name in data if self.data.get(name, data[name]) != data[name]
            },
        }
        listed = "; ".join(
            f"{len(names)} {how} ({short_list(sorted(names))})" for how, names in changes.items() if names
        )
        raise OrdsegError(
            f"the data has changed since the run in {folder} began: {listed}. Choose a new --out, or restore the files"
        )


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """A config's options by their dotted names, in a form that can be compared."""
    flat: dict[str, str] = {}
    for name, value in values.items():
        if isinstance(value, dict) and name in ("trainer", "model", "data", "init_args", "augment", "split"):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = json.dumps(value)
    return flat
