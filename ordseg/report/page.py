"""The files of a result: ``metrics.json``, ``per_image.csv`` and ``report.html``."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader
from PIL import Image

from ordseg.files.writing import write_csv, write_json, write_text
from ordseg.report.diagrams import curves, order_diagram
from ordseg.report.evaluation import Evaluation
from ordseg.report.pictures import Picture, class_colours

METRICS, VALIDATION, EXAMPLES = "metrics.json", "validation.json", "examples.npz"


def write_results(
    folder: Path,
    evaluation: Evaluation,
    scores: Mapping[str, float],
    history: Sequence[Mapping[str, float]] = (),
) -> None:
    """Write all three. ``metrics.json`` comes last, so it marks a finished result."""
    write_csv(folder / "per_image.csv", evaluation.table())
    write_text(folder / "report.html", render(folder.resolve().name, evaluation, scores, history))
    write_json(folder / METRICS, dict(scores))


def render(
    title: str,
    evaluation: Evaluation,
    scores: Mapping[str, float],
    history: Sequence[Mapping[str, float]] = (),
) -> str:
    """One self-contained page, whose size does not grow with the number of images."""
    environment = Environment(loader=PackageLoader("ordseg.report", "."), autoescape=True, trim_blocks=True)
    environment.filters |= {"percent": _percent, "data_url": _data_url}
    order, confusion = evaluation.order, evaluation.confusion
    return environment.get_template("page.html").render(
        title=title,
        scores=scores,
        evaluation=evaluation,
        names=order.names,
        colours=[f"#{bytes(colour).hex()}" for colour in class_colours(len(order))],
        per_class=evaluation.per_class(),
        shares=confusion / confusion.sum(axis=1, keepdims=True).clip(min=1),
        diagrams={
            name: order_diagram(order, contacts)
            for name, contacts in zip(("Prediction", "Truth"), evaluation.contacts, strict=True)
        },
        charts=curves(history),
    )


def format_scores(scores: Mapping[str, float]) -> str:
    """The headline scores as lines for a terminal."""
    titles = {"dice": "Dice", "cs": "Contact surface", "up": "Unimodal pixels", "jaccard": "Jaccard"}
    lines = []
    for name in (name for name in titles if name in scores):
        beside = [
            f"{word} {_percent(scores[f'{name}_{suffix}'])} %"
            for suffix, word in (("argmax", "before decoding"), ("truth", "ground truth"))
            if f"{name}_{suffix}" in scores
        ]
        lines.append(
            f"{titles[name]:<16}{_percent(scores[name]):>7} %" + (f"   ({', '.join(beside)})" if beside else "")
        )
    return "\n".join(lines + ([f"{'HD95':<16}{scores['hd95']:>7.2f}"] if "hd95" in scores else []))


def _percent(share: float) -> str:
    return "n/a" if share != share else "<0.01" if 0 < share < 5e-5 else f"{100 * share:.2f}"


def _data_url(picture: Picture, lossy: bool) -> str:
    kind, buffer = "jpeg" if lossy else "png", io.BytesIO()
    Image.fromarray(picture).save(buffer, kind)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
