"""The files of a result: ``metrics.json``, ``per_image.csv`` and ``report.html``."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, Template
from PIL import Image

from ordseg.files.writing import write_csv, write_json, write_text
from ordseg.report.diagrams import curves, order_diagram
from ordseg.report.evaluation import Evaluation
from ordseg.report.pictures import Picture, class_colours
from ordseg.scores import SCORES

METRICS, VALIDATION = "metrics.json", "validation.json"
TABLE, PAGE = "per_image.csv", "report.html"
RESULTS = TABLE, PAGE, METRICS

_HEADLINES = ("dice", "valid_share", "changed_share", "cs", "up", "jaccard", "hd95", "mean_step_error")
_VARIANTS = {"argmax": "before decoding", "truth": "ground truth"}


def write_results(
    folder: Path,
    evaluation: Evaluation,
    scores: Mapping[str, float],
    history: Sequence[Mapping[str, float]] = (),
    decoding: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """Write all three, ``metrics.json`` last. The ``notes`` say what bears on the scores, such as a leak."""
    write_csv(folder / TABLE, evaluation.table())
    write_text(folder / PAGE, render(folder.resolve().name, evaluation, scores, history, decoding, notes))
    write_json(folder / METRICS, dict(scores))


def render(
    title: str,
    evaluation: Evaluation,
    scores: Mapping[str, float],
    history: Sequence[Mapping[str, float]] = (),
    decoding: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> str:
    """One self-contained page, whose size does not grow with the number of images."""
    order, confusion = evaluation.order, evaluation.confusion
    return template("page.html").render(
        title=title,
        scores=scores,
        table=SCORES,
        headlines=headlines(scores),
        evaluation=evaluation,
        names=order.names,
        colours=css_colours(len(order)),
        per_class=evaluation.per_class(),
        shares=confusion / confusion.sum(axis=1, keepdims=True).clip(min=1),
        diagrams={
            name: order_diagram(order, contacts)
            for name, contacts in zip(("Prediction", "Truth"), evaluation.contacts, strict=True)
        },
        charts=curves(history),
        decoding=decoding,
        notes=notes,
    )


def template(name: str) -> Template:
    """One of the package's pages, in which users' text stays text."""
    environment = Environment(loader=PackageLoader("ordseg.report", "."), autoescape=True, trim_blocks=True)
    environment.filters |= {"percent": _percent, "number": _number, "data_url": _data_url}
    return environment.get_template(name)


def css_colours(num_classes: int) -> list[str]:
    """The colour of each label, as a page writes it."""
    return [f"#{bytes(colour).hex()}" for colour in class_colours(num_classes)]


class Headline(NamedTuple):
    """A main score in words, with its value before decoding and for the ground truth, where those are known."""

    title: str
    value: str
    beside: list[str]


def headlines(scores: Mapping[str, float]) -> list[Headline]:
    """The main scores among ``scores``."""
    found = []
    for name in (name for name in _HEADLINES if name in scores):
        variants = {words: f"{name}_{suffix}" for suffix, words in _VARIANTS.items()}
        beside = [f"{words} {_with_unit(scores[key], key)}" for words, key in variants.items() if key in scores]
        found.append(Headline(SCORES[name].title, _with_unit(scores[name], name), beside))
    return found


def format_scores(scores: Mapping[str, float]) -> str:
    """The main scores as lines for a terminal."""
    lines = []
    for title, value, beside in headlines(scores):
        number, _, unit = value.partition(" ")
        lines.append(f"{title:<16}{number:>7} {unit}".rstrip() + (f"   ({', '.join(beside)})" if beside else ""))
    return "\n".join(lines)


def _with_unit(value: float, name: str) -> str:
    return _number(value, name) + {"share": " %", "steps": " steps"}.get(SCORES[name].unit, "")


def _number(value: float, name: str) -> str:
    """A score as people read it, which for a share is in percent."""
    unit = SCORES[name].unit
    if unit == "share" or value != value:
        return _percent(value)
    return f"{value:.2f}" if unit == "length" else f"{value:.3f}"


def _percent(share: float) -> str:
    return "n/a" if share != share else "<0.01" if 0 < share < 5e-5 else f"{100 * share:.2f}"


def _data_url(picture: Picture, lossy: bool) -> str:
    kind, buffer = "jpeg" if lossy else "png", io.BytesIO()
    Image.fromarray(picture).save(buffer, kind)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
