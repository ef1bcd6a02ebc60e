"""Scores of many images: pooled, per image, and a few pictures. Tests and ``ordseg evaluate`` share it."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import MOST_LISTED, OrdsegError
from ordseg.order import IGNORE
from ordseg.report.pictures import Picture, panels
from ordseg.rules.rule_set import Rules
from ordseg.rules.validity import obeys
from ordseg.sample import Labels, Pixels
from ordseg.scores import (
    Counts,
    class_dice,
    class_scores,
    contact_surface,
    count_confusion,
    count_contacts,
    mean_scores,
)
from ordseg.scores.surfaces import SURFACE_SCORES, surface_distances

if TYPE_CHECKING:
    from ordseg.decoding import Decoded  # ordseg evaluate does without numba

EXAMPLES = 3
_CANDIDATES = 12  # The median is known only at the end, so typical images come from a fixed sample.


class Decoding(NamedTuple):
    """What decoding did to one image."""

    argmax_is_valid: bool
    changed_share: float
    exact: bool | None
    caveat: str | None


class Row(NamedTuple):
    """The scores of one image."""

    name: str
    dice: float
    cs: float
    cs_truth: float
    class_dice: NDArray[np.float64]
    surfaces: NDArray[np.float64] | None
    pixels: int
    valid: bool
    decoded: Decoding | None = None


class Measured(NamedTuple):
    """One image's row and counts."""

    row: Row
    confusion: Counts
    contacts: Counts


class Evaluation:
    """Memory grows by one short row per image; pictures are kept for a few images only.

    Args:
        rules: The classes, and what a valid mask is.
        pixel_size: The length of a pixel, for surface distances. None skips them.
        pictures: Whether to keep pictures for a report.
        rank: The masks' number of axes.
    """

    def __init__(self, rules: Rules, pixel_size: float | None = 1.0, pictures: bool = True, rank: int = 2) -> None:
        order = rules.order
        self.rules, self.order, self.keeps_pictures = rules, order, pictures
        self.pixel_size = None if pixel_size is None else check_pixel_size(pixel_size)
        self.confusion = np.zeros((len(order),) * 2, dtype=np.int64)
        self.contacts = np.zeros((2, rank, len(order), len(order)), dtype=np.int64)
        """``[predicted or true, axis, a, b]``."""
        self.rows: list[Row] = []
        self.pictures: dict[str, dict[str, Picture]] = {}
        self.worst: list[Row] = []
        self.sample: list[Row] = []

    def measure(self, name: str, truth: Labels, predicted: Labels, spacing: Sequence[float] | float = 1.0) -> Measured:
        """Score one image without changing the evaluation, so that processes can share the work.

        ``spacing`` is that of the image's grid, and ``pixel_size`` multiplies it.
        """
        count = len(self.order)
        confusion = count_confusion(truth, predicted, count)
        counted = predicted if confusion.sum() == truth.size else np.where(truth == IGNORE, IGNORE, predicted)
        contacts = np.stack([count_contacts(counted, count), count_contacts(truth, count)])
        dice = class_dice(confusion)
        present = ~np.isnan(dice)
        surfaces = None
        if self.pixel_size is not None:
            surfaces = surface_distances(truth, predicted, count, spacing) * self.pixel_size
        cs, cs_truth = (contact_surface(each, self.order) for each in contacts)
        mean_dice = float(dice[present].mean()) if present.any() else np.nan
        row = Row(name, mean_dice, cs, cs_truth, dice, surfaces, truth.size, obeys(predicted, self.rules))
        return Measured(row, confusion, contacts)

    def with_decoding(self, measured: Measured, argmax: Labels, decoded: "Decoded") -> Measured:
        """Add what decoding did to the scores of its result."""
        row = measured.row
        was_valid = obeys(argmax, self.rules) if decoded.changed_share else row.valid
        decoding = Decoding(was_valid, decoded.changed_share, decoded.exact, decoded.caveat)
        return measured._replace(row=row._replace(decoded=decoding))

    def add(self, measured: Measured, arrays: Callable[[], tuple[Pixels | None, Labels, Labels]]) -> None:
        """Count a measured image. ``arrays`` gives its image, truth and prediction, if its picture is to be kept."""
        self.confusion += measured.confusion
        self.contacts += measured.contacts
        self.rows.append(measured.row)
        if self.keeps_pictures and measured.confusion.any():
            row = measured.row
            self._offer([row], lambda _: panels(*arrays(), self.order, int(np.nanargmin(row.class_dice))))

    def merge(self, other: "Evaluation") -> None:
        """Count the images of another process."""
        self.confusion += other.confusion
        self.contacts += other.contacts
        self.rows += other.rows
        self._offer(list({row.name: row for row in other.worst + other.sample}.values()), other.pictures.__getitem__)

    @property
    def typical(self) -> list[Row]:
        """The sampled images nearest to the median Dice."""
        median = np.nanmedian([row.dice for row in self.rows]) if self.sample else 0
        return sorted(self.sample, key=lambda row: abs(row.dice - median))[:EXAMPLES]

    def examples(self) -> dict[str, Any]:
        """The pictures of one image, which is the same for every model on one test set."""
        pictures = self.pictures[self.sample[0].name] if self.sample else {}
        return {title: pictures[title] for title in ("image", "truth", "prediction") if title in pictures}

    def per_class(self) -> dict[str, NDArray[np.float64]]:
        """Pooled measures, and surface distances averaged over the images that have them."""
        measures = class_scores(self.confusion)
        if surfaces := [row.surfaces for row in self._sorted_rows() if row.surfaces is not None]:
            measures |= dict(zip(SURFACE_SCORES, _mean_of_known(np.array(surfaces)), strict=True))
        return measures

    def scores(self) -> dict[str, float]:
        """The flat scores of ``metrics.json``."""
        scores = mean_scores(self.confusion, self.order)
        scores["cs"], scores["cs_truth"] = (contact_surface(each, self.order) for each in self.contacts)
        scores["valid_share"] = float(np.mean([row.valid for row in self.rows]))
        if decoded := [(row.decoded, row.pixels) for row in self._sorted_rows() if row.decoded]:
            outcomes, pixels = zip(*decoded, strict=True)
            scores["valid_share_argmax"] = float(np.mean([each.argmax_is_valid for each in outcomes]))
            scores["changed_share"] = float(np.average([each.changed_share for each in outcomes], weights=pixels))
        per_class = self.per_class()
        known = [name for name in SURFACE_SCORES if name in per_class and not np.isnan(per_class[name]).all()]
        return scores | {name: float(np.nanmean(per_class[name])) for name in known}

    def table(self) -> Iterator[list[Any]]:
        """A header, then one row per image."""
        measures = SURFACE_SCORES if self.pixel_size is not None else ()
        per_class = [f"dice_{name}" for name in self.order.names]
        decoding = ["valid_argmax", "changed_share", "exact"] if any(row.decoded for row in self.rows) else []
        yield ["file", "dice", "cs", "cs_truth", *measures, *per_class, "valid", *decoding]
        for row in self._sorted_rows():
            surfaces = [] if row.surfaces is None else _mean_of_known(row.surfaces.T).tolist()
            # As the mask's file name, a spreadsheet cannot take 007 for a number or 3-4 for a date.
            scores = [f"{row.name}.png", row.dice, row.cs, row.cs_truth, *surfaces, *row.class_dice.tolist()]
            yield [*scores, row.valid, *(row.decoded[: len(decoding)] if row.decoded else ())]

    def notes(self) -> list[str]:
        """A sentence for each of the first few images that decoding has a caveat about."""
        noted = [
            f"{row.name}: {row.decoded.caveat}" for row in self._sorted_rows() if row.decoded and row.decoded.caveat
        ]
        more = [f"per_image.csv shows {len(noted) - MOST_LISTED} more such images"] if len(noted) > MOST_LISTED else []
        return noted[:MOST_LISTED] + more

    def _sorted_rows(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: row.name)

    def _offer(self, rows: list[Row], draw: Callable[[str], dict[str, Picture]]) -> None:
        self.worst = sorted(self.worst + rows, key=lambda row: (row.dice, row.name))[:EXAMPLES]
        self.sample = sorted(self.sample + rows, key=lambda row: zlib.crc32(ascii(row.name).encode()))[:_CANDIDATES]
        names = {row.name for row in self.worst + self.sample}
        self.pictures = {name: self.pictures.get(name) or draw(name) for name in names}


def check_pixel_size(pixel_size: float) -> float:
    """``pixel_size``, if it is a length."""
    if not (isinstance(pixel_size, int | float) and pixel_size > 0):
        raise OrdsegError(f"pixel_size={pixel_size!r} must be a positive number")
    return pixel_size


def _mean_of_known(values: NDArray[np.float64]) -> NDArray[np.float64]:
    known = (~np.isnan(values)).sum(axis=0)
    return np.where(known > 0, np.nansum(values, axis=0) / known.clip(min=1), np.nan)
