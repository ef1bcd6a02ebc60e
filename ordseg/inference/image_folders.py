"""Predicting a whole folder, with reading, decoding and writing kept off the network's path."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ordseg.data.sampling import EVALUATION_PIXELS, OVERLAP_PIXELS
from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.files.outputs import Outcome, check_nothing_is_lost, names_of_outputs
from ordseg.files.pairing import list_files
from ordseg.files.parallel import map_in_threads
from ordseg.files.writing import atomic, write_mask, write_png, written_by_us
from ordseg.inference.predictor import Predictor, Prepared
from ordseg.report.pictures import overlay
from ordseg.sample import Sample

_BATCH = 16

Item = tuple[str, Prepared]


class _Batch(NamedTuple):
    names: list[str]
    samples: list[Sample]
    log_probs: Tensor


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


def predict_folder(predictor: Predictor, images: Path, outputs: Outputs) -> Outcome:
    """Predict a file, or every image below a folder."""
    sources = _sources(images, outputs)
    order = predictor.order
    codes = LabelCodes.parse(range(len(order))) if outputs.indices else predictor.spec.codes
    problems: list[str] = []

    def read(name: str) -> Item:
        return name, predictor.prepare(sources[name])

    def finish(batch: _Batch) -> dict[str, str | None]:
        masks = predictor.decode(batch.log_probs)
        for name, sample, log_probs, decoded in zip(*batch, masks, strict=True):
            write_mask(outputs.masks / f"{name}.png", decoded.labels, codes)
            if outputs.overlays:
                write_png(outputs.overlays / f"{name}.png", overlay(sample.image, decoded.labels, len(order)))
            if outputs.probabilities:
                with atomic(outputs.probabilities / f"{name}.npy") as scratch, scratch.open("wb") as file:
                    np.save(file, np.stack([channel.exp().half().cpu().numpy() for channel in log_probs]))
        return {name: decoded.caveat for name, decoded in zip(batch.names, masks, strict=True)}

    def run_network(items: list[Item]) -> _Batch:
        prepared = [image for _, image in items]
        return _Batch([name for name, _ in items], [image.sample for image in prepared], predictor.log_probs(prepared))

    written: dict[str, str | None] = {}

    def for_other_threads() -> Iterator[_Batch]:
        for items in _batches(map_in_threads(read, list(sources), problems, "Predicting")):
            if items[0][1].sample.grid.pixels <= OVERLAP_PIXELS:
                yield run_network(items)
            else:
                written.update(*map_in_threads(finish, [run_network(items)], problems))

    for finished in map_in_threads(finish, for_other_threads(), problems):
        written |= finished
    return Outcome(written, problems)


def _sources(images: Path, outputs: Outputs) -> dict[str, Path]:
    """Each image by the name of its outputs, once it is sure that writing them destroys nothing."""
    folders = [folder for folder in (outputs.masks, outputs.overlays) if folder]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise OrdsegError("masks and overlays have the same file names; give each its own folder")
    base = images.parent if images.is_file() else images
    paths = [images] if images.is_file() else list_files(images)
    if any(folder.resolve().is_relative_to(base.resolve()) for folder in folders):
        paths = [path for path in paths if not written_by_us(path)]
    if not paths:
        raise OrdsegError(f"{images}: it holds no images")
    sources = names_of_outputs(paths, base)
    check_nothing_is_lost(folder / f"{name}.png" for name in sources for folder in folders)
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
