"""Predicting a whole folder, with reading and writing kept off the network's path."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ordseg.data.sampling import EVALUATION_PIXELS
from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.files.pairing import fold_case, list_images, stem_of
from ordseg.files.parallel import map_in_threads
from ordseg.files.writing import atomic, write_mask, write_png, written_by_us
from ordseg.inference.predictor import Predictor, Prepared
from ordseg.report.pictures import overlay
from ordseg.sample import Labels, Sample

_BATCH = 16

Item = tuple[str, Prepared]


class _Result(NamedTuple):
    name: str
    sample: Sample
    labels: Labels
    log_probs: Tensor | None


@dataclass
class Outputs:
    """Where predictions go.

    Attributes:
        masks: One PNG per image, in the training masks' values.
        overlays: The images, tinted by class.
        probabilities: One ``(K, H, W)`` float16 ``.npy`` per image.
        indices: Write labels 0, 1, 2 and so on instead of the training masks' values.
    """

    masks: Path
    overlays: Path | None = None
    probabilities: Path | None = None
    indices: bool = False


def predict_folder(predictor: Predictor, images: Path, outputs: Outputs) -> tuple[int, list[str]]:
    """Predict a file, or every image below a folder. Returns how many were written, and what failed."""
    sources = _sources(images, outputs)
    order = predictor.order
    codes = LabelCodes.parse(range(len(order))) if outputs.indices else predictor.spec.codes
    problems: list[str] = []

    def read(name: str) -> Item:
        return name, predictor.prepare(sources[name])

    def results() -> Iterator[_Result]:
        for batch in _batches(map_in_threads(read, list(sources), problems, "Predicting")):
            log_probs = predictor.log_probs([image for _, image in batch])
            kept = log_probs if outputs.probabilities else [None] * len(batch)
            for (name, image), labels, its_log_probs in zip(batch, predictor.decode(log_probs), kept, strict=True):
                yield _Result(name, image.sample, labels, its_log_probs)

    def write(result: _Result) -> None:
        name, sample, labels, log_probs = result
        write_mask(outputs.masks / f"{name}.png", labels, sample.grid, codes)
        if outputs.overlays:
            write_png(outputs.overlays / f"{name}.png", overlay(sample.image, labels, len(order)))
        if outputs.probabilities and log_probs is not None:
            with atomic(outputs.probabilities / f"{name}.npy") as scratch, scratch.open("wb") as file:
                np.save(file, np.stack([channel.exp().half().cpu().numpy() for channel in log_probs]))

    return sum(1 for _ in map_in_threads(write, results(), problems)), problems


def _sources(images: Path, outputs: Outputs) -> dict[str, Path]:
    """Each image by the name of its outputs, once it is sure that writing them destroys nothing."""
    folders = [folder for folder in (outputs.masks, outputs.overlays) if folder]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise OrdsegError("masks and overlays have the same file names; give each its own folder")
    base = images.parent if images.is_file() else images
    paths = [images] if images.is_file() else list_images(images)
    if any(folder.resolve().is_relative_to(base.resolve()) for folder in folders):
        paths = [path for path in paths if not written_by_us(path)]
    if not paths:
        raise OrdsegError(f"{images}: it holds no images")
    sources, problems = {}, []
    seen: dict[str, Path] = {}
    for path in paths:
        name = str(stem_of(path, base))
        sources[name] = path
        if (other := seen.setdefault(fold_case(name), path)) != path:
            problems.append(f"{path}: its mask would replace that of {other.name}; rename one")
    targets = (folder / f"{name}.png" for name in sources for folder in folders)
    if foreign := [target for target in targets if target.exists() and not written_by_us(target)]:
        problems.append(
            f"{foreign[0]}: it is not a prediction, and would be overwritten ({len(foreign)} such files); "
            "choose another output folder"
        )
    if problems:
        raise DataError(problems)
    return sources


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Batches of one size each. The images that wait for others of their size are bounded."""
    waiting: dict[tuple[object, ...], list[Item]] = defaultdict(list)
    pixels = 0
    for name, image in items:
        kind = tuple((each.shape, each.dtype) for each in image.inputs)
        waiting[kind].append((name, image))
        pixels += image.sample.grid.pixels
        while waiting and (pixels > EVALUATION_PIXELS or len(waiting.get(kind, ())) == _BATCH):
            batch = waiting.pop(max(waiting, key=lambda key: len(waiting[key])))
            pixels -= sum(each.sample.grid.pixels for _, each in batch)
            yield batch
    yield from waiting.values()
