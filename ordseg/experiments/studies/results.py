"""Gathering a study's scores, and choosing each method's weight on validation."""

import csv
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ordseg.experiments.format_1_folders import record_of
from ordseg.experiments.studies.jobs import Job
from ordseg.report.page import METRICS, TABLE, VALIDATION

ALPHA = 0.05


@dataclass(frozen=True)
class Setting:
    """One method at one weight and fraction, with all its folds or seeds finished."""

    jobs: Sequence[Job]
    out: Path

    @property
    def job(self) -> Job:
        """The first fold or seed, which also names the setting."""
        return self.jobs[0]

    def validation(self, score: str = "dice") -> NDArray[np.float64]:
        """A score of each repeat's best checkpoint on its validation set."""
        return _read([job.folder(self.out) / VALIDATION for job in self.jobs], score)

    def test(self, score: str, test_set: str | None = None) -> NDArray[np.float64]:
        """A score of each repeat on the data set's own test set, or on a further one."""
        return _read([job.folder(self.out, test_set) / METRICS for job in self.jobs], score)


def finished_settings(jobs: Sequence[Job], out: Path) -> list[Setting]:
    """The settings that lack no repeat. A mean over the luckier folds would mislead."""
    grouped = defaultdict(list)
    for job in jobs:
        grouped[job.data_set, job.method, job.weight, job.fraction].append(job)
    return [Setting(same, out) for same in grouped.values() if not any(job.commands(out) for job in same)]


def chosen_settings(settings: Sequence[Setting]) -> dict[tuple[str, str, float], Setting]:
    """By data set, method and fraction, the weight with the best mean validation Dice."""
    grouped = defaultdict(list)
    for setting in settings:
        grouped[setting.job.data_set, setting.job.method, setting.job.fraction].append(setting)
    return {key: max(same, key=lambda setting: setting.validation().mean()) for key, same in grouped.items()}


def caveats(settings: Sequence[Setting]) -> list[str]:
    """What the runs have noted about their splits, and where methods were not tested on the same images."""
    noted: list[str] = []
    tested = defaultdict(set)
    for job, out in ((job, setting.out) for setting in settings for job in setting.jobs):
        for test_set in (None, *job.test_sets):
            folder, title = job.folder(out, test_set), job.data_set + (f" on {test_set}" if test_set else "")
            record = record_of(folder)
            noted += [f"{title}: {note}." for note in (record.notes if record else ())]
            if (folder / TABLE).exists():
                rows = csv.reader((folder / TABLE).read_text("utf-8-sig").splitlines())
                tested[title, job.repeat].add(frozenset(row[0] for row in rows))
    unpaired = {title for (title, _), images in tested.items() if len(images) > 1}
    return [
        f"{title}: the methods were tested on different images, so they cannot be compared."
        for title in sorted(unpaired)
    ] + list(dict.fromkeys(noted))


def p_value(values: NDArray[np.float64], baseline: NDArray[np.float64], higher_is_better: bool) -> float:
    """Of the one-tailed paired t-test that ``values`` are better than ``baseline``."""
    from scipy.stats import ttest_1samp

    gains = (values - baseline) * (1 if higher_is_better else -1)
    if len(gains) < 2:
        return np.nan
    if np.ptp(gains) < 1e-12:
        return float(gains[0] <= 0)
    return float(ttest_1samp(gains, 0, alternative="greater").pvalue)


def _read(paths: Sequence[Path], score: str) -> NDArray[np.float64]:
    return np.array([json.loads(path.read_text("utf-8"))[score] for path in paths])
