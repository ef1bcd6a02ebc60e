"""Predicting a whole folder, with reading, decoding and writing kept off the network's path."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ordseg.data.sampling import EVALUATION_PIXELS, OVERLAP_PIXELS
from ordseg.errors import OrdsegError
from ordseg.files.atomic import atomic
from ordseg.files.codes import LabelCodes
from ordseg.files.outputs import Outcome, names_of_outputs
from ordseg.files.ownership import ARRAY_SIGNATURE, check_replaceable, is_prediction
from ordseg.files.pairing import list_files
from ordseg.files.parallel import map_in_threads, map_in_turn
from ordseg.files.writing import write_mask, write_png
from ordseg.inference.predictor import Predictor, Prepared
from ordseg.report.pictures import overlay
from ordseg.transforms.large_scores import MOST_VALUES_AT_ONCE

_BATCH = 16

Item = tuple[str, Prepared]


class _Batch(NamedTuple):
    items: list[Item]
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
    """Predict a file, or every image below a folder. Threads read ahead of the network, and others write behind it."""
    sources, outcome = _sources(images, outputs), Outcome({}, [])
    decode_and_write = partial(_decode_and_write, predictor, outputs)

    def read(name: str) -> Item:
        return name, predictor.prepare(sources[name])

    def run_network(items: list[Item]) -> _Batch:
        return _Batch(items, predictor.log_probs([image for _, image in items]))

    def small_batches() -> Iterator[_Batch]:
        for items in _batches(map_in_threads(read, list(sources), outcome.problems, "Predicting")):
            if items[0][1].sample.grid.pixels <= OVERLAP_PIXELS:
                yield run_network(items)
            else:  # The scores of two large images might not fit in memory together.
                outcome.written.update(*map_in_turn(decode_and_write, [run_network(items)], outcome.problems))

    for caveats in map_in_threads(decode_and_write, small_batches(), outcome.problems):
        outcome.written.update(caveats)
    return outcome


def _decode_and_write(predictor: Predictor, outputs: Outputs, batch: _Batch) -> dict[str, str | None]:
    """Returns the caveat about each image."""
    count, caveats = len(predictor.order), {}
    codes = LabelCodes.parse(range(count)) if outputs.indices else predictor.spec.codes
    for (name, image), log_probs, decoded in zip(*batch, predictor.decode(batch.log_probs), strict=True):
        write_mask(outputs.masks / f"{name}.png", decoded.labels, codes)
        if outputs.overlays:
            write_png(outputs.overlays / f"{name}.png", overlay(image.sample.image, decoded.labels, count))
        if outputs.probabilities:
            _write_probabilities(outputs.probabilities / f"{name}.npy", log_probs)
        caveats[name] = decoded.caveat
    return caveats


def _write_probabilities(path: Path, log_probs: Tensor) -> None:
    with atomic(path, listed=False) as file:
        header = {"descr": np.dtype(np.float16).str, "fortran_order": False, "shape": tuple(log_probs.shape)}
        np.lib.format.write_array_header_1_0(file, header)
        for piece in log_probs.flatten().split(MOST_VALUES_AT_ONCE):
            file.write(piece.exp().half().cpu().numpy().data)
        file.write(ARRAY_SIGNATURE)


def _sources(images: Path, outputs: Outputs) -> dict[str, Path]:
    """Each image by the name of its outputs, once it is sure that writing them destroys nothing."""
    folders = [folder for folder in (outputs.masks, outputs.overlays) if folder]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise OrdsegError("masks and overlays have the same file names; give each its own folder")
    base = images.parent if images.is_file() else images
    paths = [images] if images.is_file() else list_files(images)
    if any(folder.resolve().is_relative_to(base.resolve()) for folder in folders):
        paths = [path for path in paths if not is_prediction(path)]
    if not paths:
        raise OrdsegError(f"{images}: it holds no images")
    sources = names_of_outputs(paths, base)
    kinds = [(outputs.masks, "png"), (outputs.overlays, "png"), (outputs.probabilities, "npy")]
    check_replaceable(folder / f"{name}.{suffix}" for name in sources for folder, suffix in kinds if folder)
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
