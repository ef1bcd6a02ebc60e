"""From a study file to its list of runs."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from ordseg.catalog.recipe import RECIPE, Recipe
from ordseg.errors import OrdsegError, check_choice
from ordseg.experiments.defaults import FORMAT_1_RECIPE, EarlierDefault, earlier_defaults
from ordseg.experiments.format_1_folders import record_of
from ordseg.experiments.run_record import BEST
from ordseg.files.configs import read_yaml

Config = dict[str, Any]

_REGULARIZERS = ("O2", "CSNP", "CSDT", "CriticalPixels")


@dataclass(frozen=True)
class Job:
    """One training run, and the further sets that its best checkpoint is tested on.

    Folders are named after a hash of the configs, so results of a changed config are never picked up.
    """

    data_set: str
    method: str
    weight: float | str | None
    fraction: float
    repeat: str
    configs: list[Config]
    test_sets: Mapping[str, list[Config]]

    def __str__(self) -> str:
        weight = "" if self.weight is None else f" weight {self.weight}"
        fraction = "" if self.fraction == 1 else f" fraction {self.fraction}"
        return f"{self.data_set} {self.method}{weight}{fraction} {self.repeat}"

    def folder(self, out: Path, test_set: str | None = None) -> Path:
        """Where the run's own results are, or those on a further test set."""
        run = out / "runs" / _folder_name(str(self), self.configs)
        if not run.exists():
            # Pinning a default of format 1 changes nothing for a run that was made under it.
            configs = self.configs
            for default in earlier_defaults(FORMAT_1_RECIPE):
                configs = _without_pin(configs, default)
            unpinned = out / "runs" / _folder_name(str(self), configs)
            run = unpinned if _recipe_in(unpinned) == FORMAT_1_RECIPE else run
        return run if test_set is None else run / _folder_name(test_set, self.test_sets[test_set])

    def all_commands(self, out: Path) -> dict[Path, list[str]]:
        """The ``ordseg`` command lines by their folders: the run, and then its further tests."""
        run = self.folder(out)
        wanted = {run: ["train", *_options(self.configs)]}
        for name, configs in self.test_sets.items():
            wanted[self.folder(out, name)] = ["test", *_options(self.configs + configs), f"--ckpt_path={run / BEST}"]
        return {folder: [*args, f"--out={folder}"] for folder, args in wanted.items()}

    def commands(self, out: Path) -> list[list[str]]:
        """Those that are still to be run."""
        return [command for folder, command in self.all_commands(out).items() if not _is_finished(folder)]


def commands_by_data(jobs: list[Job], out: Path) -> list[list[str]]:
    """One command that has begun for each set of data that the study's runs have recorded."""
    commands, has_runs_left = {}, any(job.commands(out) for job in jobs)
    for job in jobs:
        for place, (folder, command) in enumerate(job.all_commands(out).items()):
            # Format 1 recorded no data. Its finished studies open without any.
            if (record := record_of(folder)) and (record.data or (record.config and has_runs_left)):
                commands[job.data_set, place, frozenset((record.data or {}).items())] = command
    return list(commands.values())


def _is_finished(folder: Path) -> bool:
    record = record_of(folder)
    return record is not None and record.has_scores(folder)


def _recipe_in(folder: Path) -> Recipe | None:
    record = record_of(folder)
    return record.defaults if record else None


def recipe_of_study(jobs: list[Job], out: Path) -> Recipe:
    """The defaults for all of a study's runs: those of the runs that have begun, or else today's."""
    begun = [(job.folder(out), recipe) for job in jobs if (recipe := _recipe_in(job.folder(out)))]
    for folder, recipe in begun:
        if recipe != begun[0][1]:
            raise OrdsegError(
                f"{folder} and {begun[0][0]} were made under different defaults, so they cannot be compared; "
                "move the runs of one kind away, or choose a new --out"
            )
    return begun[0][1] if begun else RECIPE


def read_study(path: Path) -> list[Job]:
    """The runs of a study file, in a fixed order."""
    study = _section(
        read_yaml(path), str(path), "data_sets", "methods", "config", "weights", "folds", "seeds", "fractions"
    )
    for name in ("data_sets", "methods"):
        if not isinstance(study.get(name), dict) or not study[name]:
            raise OrdsegError(f"{path}: it needs `{name}`, a mapping by name")
    if "folds" in study and "seeds" in study:
        raise OrdsegError(f"{path}: give `folds` or `seeds`, not both")
    repeats = _repeats(study)

    jobs = []
    for data_set, entry in study["data_sets"].items():
        entry = _section(entry, f"data_sets.{data_set}", "config", "test_sets")
        base = [
            _without_regularizers(each)
            for each in _configs(entry.get("config"), path) + _configs(study.get("config"), path)
        ]
        test_sets = {name: _configs(value, path) for name, value in (entry.get("test_sets") or {}).items()}
        for (method, settings), fraction in product(study["methods"].items(), _listed(study.get("fractions", 1))):
            settings = _section(settings, f"methods.{method}", "regularizers", "weights", "config", "only")
            for name in (only := _listed(settings.get("only"))):
                check_choice(f"methods.{method}.only", name, study["data_sets"])
            if only and data_set not in only:
                continue
            terms = [
                each if isinstance(each, dict) else {"class_path": each}
                for each in _listed(settings.get("regularizers"))
            ]
            weights = _listed(settings.get("weights", study.get("weights", "auto"))) if terms else [None]
            for weight, (repeat, variation) in product(weights, repeats.items()):
                weighted = [term | {"init_args": term.get("init_args", {}) | {"weight": weight}} for term in terms]
                configs = [*base, *_configs(settings.get("config"), path), variation]
                configs += [{"data": {"split": {"train_fraction": fraction}}}] if fraction != 1 else []
                configs += [{"trainer": {"callbacks+": weighted}}] if terms else []
                jobs.append(Job(data_set, method, weight, fraction, repeat, configs, test_sets))
    return jobs


def _repeats(study: Config) -> dict[str, Config]:
    if "seeds" in study:
        if not isinstance(study["seeds"], list):
            raise OrdsegError(f"seeds={study['seeds']!r} could be one seed or their number; list them, as [0, 1, 2]")
        return {f"seed {seed}": {"seed_everything": seed} for seed in study["seeds"]}
    folds = study.get("folds", 5)
    if not isinstance(folds, int) or folds < 2:
        raise OrdsegError(f"folds={folds!r} must be a number of at least 2; for one split, give `seeds`")
    return {f"fold {fold}": {"data": {"split": {"folds": folds, "fold": fold}}} for fold in range(folds)}


def _section(values: Any, where: str, *keys: str) -> Config:
    if not isinstance(values or {}, dict):
        raise OrdsegError(f"{where} must be a mapping with {', '.join(keys)}")
    for key in values or {}:
        check_choice(f"{where}: key", key, keys)
    return values or {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _configs(value: Any, study: Path) -> list[Config]:
    """Each entry is a config itself, or the path of one, relative to the study file."""
    return [each if isinstance(each, dict) else read_yaml(study.parent / each) for each in _listed(value)]


def _without_regularizers(config: Config) -> Config:
    """A method has only the terms that it lists, or the baseline would be none."""

    def is_regularizer(callback: Any) -> bool:
        return (
            str(callback.get("class_path") if isinstance(callback, dict) else callback).split(".")[-1] in _REGULARIZERS
        )

    trainer = {
        key: [each for each in _listed(value) if not is_regularizer(each)] if key.startswith("callbacks") else value
        for key, value in config.get("trainer", {}).items()
    }
    return config | {"trainer": trainer} if trainer else config


def _without_pin(configs: list[Config], default: EarlierDefault) -> list[Config]:
    """The configs without the keys that only repeat an earlier default."""
    kept: list[Config] = []
    for position, config in enumerate(configs):
        section = config.get(default.section)
        nested = isinstance(section, dict) and "init_args" in section
        path = [default.section, *(["init_args"] if nested else []), default.option]
        rest, value = _without_key(config, path)
        if value not in (None, default.then):
            return kept + configs[position:]  # From here on, that value would undo this one.
        if rest or value is None:
            kept.append(rest)
    return kept


def _without_key(values: Any, path: list[str]) -> tuple[Any, Any]:
    """A nested mapping without the key at ``path`` and the mappings that only held it, and that key's value."""
    key, *deeper = path
    if not isinstance(values, dict) or key not in values:
        return values, None
    inner, value = _without_key(values[key], deeper) if deeper else ({}, values[key])
    if value is None:
        return values, None
    return {name: inner if name == key else each for name, each in values.items() if name != key or inner}, value


def _options(configs: list[Config]) -> list[str]:
    return [f"--config={json.dumps(config)}" for config in configs]


def _folder_name(label: str, configs: list[Config]) -> str:
    digest = hashlib.sha256(json.dumps(configs).encode()).hexdigest()[:8]
    return re.sub(r"[^\w.+]+", "-", label)[:100] + f"-{digest}"
