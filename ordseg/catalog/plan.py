"""From a scan to the plan for training. ``inspect`` prints it, and a DataModule follows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ordseg.catalog.augmentation import Augmentation
from ordseg.catalog.division import Splits
from ordseg.catalog.familiar import Familiar
from ordseg.catalog.geometry import Geometry, Size, choose_geometry, evenly_spaced, shape_of
from ordseg.catalog.normalization import PerChannel
from ordseg.catalog.reader import SampleReader
from ordseg.catalog.records import Record
from ordseg.catalog.scan import Scan
from ordseg.catalog.spec import DataSpec
from ordseg.files.pixel_format import PixelFormat
from ordseg.rules.declared import DeclaredRules
from ordseg.rules.learning import MaskEvidence, learn_rules
from ordseg.rules.stacked_axes import stacked_axes
from ordseg.sample import Labels
from ordseg.scores.gaps import without_thin_gaps

_SAMPLE_MASKS = 16, 64  # the fewest and the most that rules are learnt from
_SAMPLE_PIXELS, _MOST_SAMPLE_PIXELS = 2**24, 2**30


@dataclass(frozen=True)
class Plan:
    """Every choice that follows from the data.

    Attributes:
        spec: The classes and the preprocessing, for the model.
        pixels: The format that batches are served in.
        augmentation: The random changes, with none left open.
        stacked: For each axis, whether the classes are stacked along it.
        evidence: By the name of each rule that was learnt, what the masks showed.
    """

    spec: DataSpec
    pixels: PixelFormat
    augmentation: Augmentation
    stacked: tuple[bool, ...]
    evidence: dict[str, str]


def make_plan(
    scan: Scan,
    splits: Splits,
    reader: SampleReader,
    declared: DeclaredRules,
    size: Size | None = None,
    crop: Size | None = None,
    augmentation: Augmentation = Augmentation(),
    learns_rules: bool = True,
) -> Plan:
    """Make the choices that the user has left open, from the training images alone.

    Args:
        scan: The data set.
        splits: Its division.
        reader: Reads some masks again, to learn the rules and to choose the size.
        declared: The classes, and the rules that the user has stated.
        size: The size to resize to, if the user has chosen one.
        crop: Likewise for the window to train on.
        augmentation: The user's choices of random changes.
        learns_rules: Whether to add rules to those that are stated.
    """
    train = splits.to_learn_from
    masks = mask_evidence(train, reader)
    rules, evidence = learn_rules(declared, masks, only_contacts=not learns_rules)
    stacked = list(stacked_axes(masks.contacts))
    if rules.stack:
        stacked[rules.stack.axis] = True
    augmentation = augmentation.decided(stacked)

    geometry = Geometry(shape_of("size", size, scan.rank), shape_of("crop", crop, scan.rank))
    if not any(geometry):
        geometry = choose_geometry([_labels_of(record, reader) for record in _some_of(train, 16)], rules)

    pixels = _training_format(train, scan.pixels)
    mean, std = _mean_and_std(train, pixels)
    palette = reader.labels_of(train[0].pair).palette
    spec = DataSpec(
        declared.order,
        reader.codes,
        mean,
        std,
        scan.rank,
        pixels,
        size=geometry.size,
        crop=geometry.crop,
        flips=augmentation.flips,
        class_pixels=tuple(masks.class_pixels.sum(axis=0).tolist()),
        rules=rules,
        familiar=Familiar.of(scan.labelled, pixels),
        channel_pattern=train[0].pair.channel_pattern,
        channel_names=train[0].pair.channel_names,
        palette=None if palette is None or len(palette) > 256 else palette.tobytes().hex(),
    )
    return Plan(spec, pixels, augmentation, tuple(stacked), evidence)


def mask_evidence(records: Sequence[Record], reader: SampleReader) -> MaskEvidence:
    """The counts of all the records, and a way to read some evenly spaced ones among their masks."""
    typical_pixels = int(np.median([record.grid.pixels for record in records]))
    sampled = _some_of(records, int(np.clip(_SAMPLE_PIXELS // typical_pixels, *_SAMPLE_MASKS)))
    return MaskEvidence(
        np.sum([record.counts.interior_contacts for record in records], axis=0),
        np.array([record.counts.class_pixels for record in records]),
        cache(lambda: [without_thin_gaps(_labels_of(record, reader)) for record in sampled]),
    )


def _labels_of(record: Record, reader: SampleReader) -> Labels:
    """Only its image knows where there is no data."""
    return (reader.read(record.pair) if record.no_data else reader.labels_of(record.pair)).labels


def _some_of(records: Sequence[Record], count: int) -> list[Record]:
    """Evenly spaced ones, and fewer than ``count`` if their masks would not fit in memory together."""
    largest = max(records[k].grid.pixels for k in evenly_spaced(len(records), count))
    return [records[k] for k in evenly_spaced(len(records), min(count, max(1, _MOST_SAMPLE_PIXELS // largest)))]


def _training_format(train: Sequence[Record], shared: PixelFormat) -> PixelFormat:
    """The channels and the type of the whole set, with the range of its training images."""
    same_type = [record.pixels for record in train if record.pixels.dtype == shared.dtype]
    in_training = PixelFormat.shared_by(same_type or [shared])
    return shared._replace(low=in_training.low, high=in_training.high)


def _mean_and_std(records: Sequence[Record], pixels: PixelFormat) -> tuple[PerChannel, PerChannel]:
    """Of each channel once converted to ``pixels``, with every image weighing the same."""
    total, powers = np.zeros((2, pixels.channels)), np.array([[1], [2]])
    for record in records:
        total += record.moments * pixels.gain_from(record.pixels) ** powers
    mean, mean_square = total / len(records)
    std = np.sqrt((mean_square - mean**2).clip(min=0))
    varies = std > 1e-6 * np.abs(mean)
    return tuple(mean.tolist()), tuple(np.where(varies, std, 1).tolist())
