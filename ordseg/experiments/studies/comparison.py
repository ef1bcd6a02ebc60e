"""The paper's tables, as Markdown, CSV and LaTeX."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ordseg.experiments.studies.jobs import Job
from ordseg.experiments.studies.results import ALPHA, Setting, caveats, chosen_settings, p_value
from ordseg.files.writing import write_csv, write_text
from ordseg.scores import SCORES

_COMPARED = ("dice", "up", "cs", "dice_argmax", "cs_argmax")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
}


class Cell(NamedTuple):
    """In percent, over the folds or seeds. ``p`` is against the first method."""

    mean: float
    deviation: float
    p: float
    weight: float | str | None
    validation_dice: float

    def text(self, plus_minus: str, bold: str) -> str:
        """Such as 93.8 ± 0.4, bold if significantly better."""
        text = f"{self.mean:.2f} {plus_minus} {self.deviation:.2f}"
        return bold.format(text) if self.p < ALPHA else text


Table = dict[str, dict[str, Cell]]
"""Cells by row and method."""


def write_tables(jobs: Sequence[Job], settings: Sequence[Setting], out: Path) -> str:
    """Write ``tables.md``, ``tables.tex`` and ``tables.csv``, and return the Markdown."""
    methods = list(dict.fromkeys(job.method for job in jobs))
    tables = {score: _table(settings, methods[0], score) for score in _COMPARED}
    if all(_means(tables[score]) == _means(tables[f"{score}_argmax"]) for score in ("dice", "cs")):
        del tables["dice_argmax"], tables["cs_argmax"]

    def grid(table: Table, escape: Callable[[str], str], show: Callable[[Cell], str]) -> list[list[str]]:
        rows = [[escape(row), *(show(cells[m]) if m in cells else "" for m in methods)] for row, cells in table.items()]
        return [["Data set", *map(escape, methods)], *rows]

    markdown = [
        f"In %: mean ± population deviation over the repeats. Bold is better than {_markdown(methods[0])} by a "
        f"one-tailed paired t-test at {ALPHA}. Weights are chosen by validation Dice."
    ]
    if (missing := len(jobs) - sum(len(setting.jobs) for setting in settings)) > 0:
        markdown.append(
            f"**Incomplete:** {missing} of {len(jobs)} runs are left out, as they or another fold are unfinished."
        )
    markdown += [f"**Note:** {_markdown(caveat)}" for caveat in caveats(settings)]
    latex = []
    for score, table in tables.items():
        markdown += [
            f"## {SCORES[score].title}",
            _markdown_table(grid(table, _markdown, lambda c: c.text("±", "**{}**"))),
        ]
        latex.append(
            _latex_table(SCORES[score].title, grid(table, _latex, lambda c: c.text(r"$\pm$", r"\textbf{{{}}}")))
        )
    weights = grid(tables["dice"], _markdown, lambda cell: "" if cell.weight is None else str(cell.weight))
    text = "\n\n".join([*markdown, "## Chosen weights", _markdown_table(weights)]) + "\n"

    write_text(out / "tables.md", text)
    write_text(out / "tables.tex", "\n".join(latex))
    rows = [
        [score, row, method, *cell, cell.p < ALPHA]
        for score, table in tables.items()
        for row, cells in table.items()
        for method, cell in cells.items()
    ]
    write_csv(out / "tables.csv", [["score", "data_set", "method", *Cell._fields, "significant"], *rows])
    return text


def _table(settings: Sequence[Setting], baseline: str, score: str) -> Table:
    chosen = chosen_settings(settings)
    table: Table = {}
    for (data_set, method, fraction), setting in chosen.items():
        for test_set in (None, *setting.job.test_sets):
            values, rival = setting.test(score, test_set), chosen.get((data_set, baseline, fraction))
            compared = rival and rival is not setting
            p = (
                p_value(values, rival.test(score, test_set), SCORES[score].higher_is_better)
                if rival and compared
                else np.nan
            )
            row = data_set + ("" if fraction == 1 else f" at {fraction}") + (f" on {test_set}" if test_set else "")
            cell = Cell(
                100 * values.mean(), 100 * values.std(), p, setting.job.weight, 100 * setting.validation().mean()
            )
            table.setdefault(row, {})[method] = cell
    return table


def _means(table: Table) -> list[float]:
    return [round(cell.mean, 4) for cells in table.values() for cell in cells.values()]


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", text)


def _latex(text: str) -> str:
    return re.sub(r"[\\~^<>|&%$#_{}]", lambda found: _LATEX.get(found[0], "\\" + found[0]), text)


def _markdown_table(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def _latex_table(title: str, rows: list[list[str]]) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{title} (\%)}}",
        rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
    ]
    return "\n".join([*lines, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", r"\end{table}", ""])
