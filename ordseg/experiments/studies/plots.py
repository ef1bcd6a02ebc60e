"""The paper's figures."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ordseg.experiments.run_record import EXAMPLES
from ordseg.experiments.studies.results import Setting, chosen_settings
from ordseg.files.mask_writing import write_png
from ordseg.scores import SCORES

_PLOTTED = ("dice", "up", "cs_argmax")


def write_plots(settings: Sequence[Setting], out: Path) -> None:
    """For each data set: the scores against the weight, Dice against the fraction, and predictions by weight."""
    for number, data_set in enumerate(dict.fromkeys(setting.job.data_set for setting in settings), start=1):
        own = [setting for setting in settings if setting.job.data_set == data_set]
        fullest = [each for each in own if each.job.fraction == max(setting.job.fraction for setting in own)]
        # Users' names are text, never formulas.
        with rc_context({"text.parse_math": False}):
            figures = {
                "weight": _against_weight(fullest),
                "fraction": _against_fraction(own),
                "predictions": _predictions(fullest),
            }
            for kind, figure in figures.items():
                if figure:
                    figure.suptitle(data_set)
                    name = re.sub(r"\W+", "-", data_set)
                    drawn = io.BytesIO()
                    figure.savefig(drawn, format="png", dpi=110)
                    write_png(out / "plots" / f"{number}-{name}-{kind}.png", Image.open(drawn))


def _by_method(settings: Sequence[Setting]) -> dict[str, list[Setting]]:
    return {each.job.method: [s for s in settings if s.job.method == each.job.method] for each in settings}


def _against_weight(settings: Sequence[Setting]) -> Figure | None:
    weights = sorted({each.job.weight for each in settings if isinstance(each.job.weight, int | float)})
    if not weights:
        return None
    test_sets = [None, *settings[0].job.test_sets]
    figure = Figure((13, 3.6 * len(test_sets)), layout="constrained")
    grid = figure.subplots(len(test_sets), len(_PLOTTED), squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        score, test_set = _PLOTTED[column], test_sets[row]
        for number, (method, own) in enumerate(_by_method(settings).items()):
            swept = sorted((each for each in own if each.job.weight in weights), key=lambda each: each.job.weight or 0)
            places = [weights.index(each.job.weight) for each in swept]  # type: ignore[arg-type]
            _errorbars(axes, places, [each.test(score, test_set) for each in swept], method, f"C{number}")
            for each in own:
                if each not in swept:
                    label = method + ("" if each.job.weight is None else f" ({each.job.weight})")
                    axes.axhline(
                        100 * each.test(score, test_set).mean(), color=f"C{number}", ls="--", label=_legend(label)
                    )
        axes.set_xticks(range(len(weights)), [f"{weight:g}" for weight in weights])
        axes.set(xlabel="weight", ylabel=f"{SCORES[score].title} (%)", title=test_set or "test")
    grid[0, 0].legend(fontsize="small")
    return figure


def _against_fraction(settings: Sequence[Setting]) -> Figure | None:
    if len({setting.job.fraction for setting in settings}) < 2:
        return None
    test_sets = [None, *settings[0].job.test_sets]
    figure = Figure((5 * len(test_sets), 3.8), layout="constrained")
    chosen = sorted(chosen_settings(settings).values(), key=lambda setting: setting.job.fraction)
    for axes, test_set in zip(figure.subplots(1, len(test_sets), squeeze=False)[0], test_sets, strict=True):
        for number, (method, own) in enumerate(_by_method(chosen).items()):
            fractions = [each.job.fraction for each in own]
            _errorbars(axes, fractions, [each.test("dice", test_set) for each in own], method, f"C{number}")
        axes.set(xlabel="share of the training set", ylabel="Dice (%)", title=test_set or "test")
        axes.legend(fontsize="small")
    return figure


def _predictions(settings: Sequence[Setting]) -> Figure | None:
    """One test image: a row per method, and its first repeat's prediction at each weight."""
    rows = []
    for method, own in _by_method(settings).items():
        examples = [dict(np.load(each.job.folder(each.out) / EXAMPLES)) for each in own]
        if "truth" not in examples[0]:
            return None
        titles = [method + ("" if each.job.weight is None else f", {each.job.weight}") for each in own]
        rows.append({title: example["prediction"] for title, example in zip(titles, examples, strict=True)})
    rows.insert(0, {title: examples[0][title] for title in ("image", "truth")})
    columns = max(map(len, rows))
    figure = Figure((2.2 * columns, 2.1 * len(rows)), layout="constrained")
    for line, pictures in zip(figure.subplots(len(rows), columns, squeeze=False), rows, strict=True):
        for axes in line:
            axes.set_axis_off()
        for axes, (title, picture) in zip(line, pictures.items(), strict=False):
            axes.imshow(picture)
            axes.set_title(title, fontsize="small")
    return figure


def _errorbars(axes: Axes, x: Sequence[float], repeats: Sequence[np.ndarray], label: str, colour: str) -> None:
    if repeats:
        values = 100 * np.array(repeats)
        axes.errorbar(
            x, values.mean(axis=1), values.std(axis=1), marker="o", capsize=3, label=_legend(label), color=colour
        )


def _legend(label: str) -> str:
    return f" {label}"  # Matplotlib leaves out a label that begins with an underscore.
