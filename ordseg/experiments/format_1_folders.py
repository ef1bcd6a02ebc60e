"""The folders of runs and studies of format 1, which have neither a record nor a listing of their own files."""

from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path
from typing import Any

from ordseg.experiments.defaults import FORMAT_1_RECIPE
from ordseg.experiments.run_record import (
    BEST,
    CONFIG,
    CONFIG_HEADER,
    EXAMPLES,
    HISTORY,
    LAST,
    RECORD,
    RUN_FILES,
    RunRecord,
    State,
)
from ordseg.files.configs import read_yaml
from ordseg.files.ownership import is_replaceable, record_as_ours
from ordseg.report.page import METRICS


def record_of(folder: Path) -> RunRecord | None:
    """The record of a folder of any format; None if no run has begun there. Format 1's is told from its files."""
    if (folder / RECORD).exists():
        return RunRecord.read(folder)
    present = {name for name in RUN_FILES if (folder / name).exists()}
    config = _config_in(folder)
    if config is None:
        is_a_test = present >= {METRICS, EXAMPLES} and CONFIG not in present
        return RunRecord("finished", FORMAT_1_RECIPE) if is_a_test else None
    if not present & {BEST, LAST, METRICS}:
        return None
    state: State = "training" if HISTORY not in present else "finished" if METRICS in present else "trained"
    return RunRecord(state, FORMAT_1_RECIPE, config)


def adopt_run(folder: Path) -> None:
    """List a run's files as ordseg's own, and write its record. Any other folder stays as it is."""
    if _is_format_1(folder):
        _adopt(folder / name for name in RUN_FILES)
        if record := record_of(folder):
            record.write(folder)


def adopt_study(out: Path, runs: Iterable[Path]) -> None:
    """List a study's tables and plots as ordseg's own, if any of its runs is of format 1, and adopt those."""
    if earlier := list(filter(_is_format_1, runs)):
        _adopt(out / f"tables.{kind}" for kind in ("md", "tex", "csv"))
        for kind in ("weight", "fraction", "predictions"):
            _adopt(out.glob(f"plots/[0-9]*-{kind}.png"))
    for folder in earlier:
        adopt_run(folder)


def _adopt(paths: Iterable[Path]) -> None:
    for path in filterfalse(is_replaceable, paths):
        record_as_ours(path, path)


def _is_format_1(folder: Path) -> bool:
    return not (folder / RECORD).exists() and _config_in(folder) is not None


def _config_in(folder: Path) -> dict[str, Any] | None:
    path = folder / CONFIG
    config = read_yaml(path) if path.is_file() and path.read_bytes().startswith(CONFIG_HEADER.encode()) else None
    return config if config and "monitor_mode" not in config else None  # That option came with format 2.
