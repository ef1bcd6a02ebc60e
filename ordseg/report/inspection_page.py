"""The page of ``ordseg inspect --report``: a few images with their labels drawn on."""

import numpy as np

from ordseg.catalog.geometry import evenly_spaced
from ordseg.catalog.inspection import Inspection
from ordseg.catalog.records import Record
from ordseg.report.findings import as_text
from ordseg.report.page import css_colours, template
from ordseg.report.pictures import labelled_panels

_EVENLY_SPACED, _MOST = 6, 12


def render_inspection(inspection: Inspection) -> str:
    """One self-contained page, whose size does not grow with the number of images."""
    count = len(inspection.order)
    pairs = [record.pair for record in _examples(inspection.splits.to_learn_from)]
    return template("inspection.html").render(
        title=inspection.folder.root.resolve().name,
        names=inspection.order.names,
        colours=css_colours(count),
        examples=[(pair, labelled_panels(inspection.reader.read(pair), count)) for pair in pairs],
        findings=as_text(inspection),
    )


def _examples(records: list[Record]) -> list[Record]:
    """Evenly spaced images, and for each class that those lack, the one that has most of it."""
    pixels = np.array([record.counts.class_pixels for record in records])
    chosen = evenly_spaced(len(records), _EVENLY_SPACED)
    for of_class in pixels.T:
        if of_class.any() and not of_class[chosen].any():
            chosen.append(int(of_class.argmax()))
    return [records[k] for k in chosen[:_MOST]]
