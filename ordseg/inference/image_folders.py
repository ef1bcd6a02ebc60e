"""Predicting a whole folder, with reading, decoding and writing kept off the network's path."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ordseg.catalog.layouts.cases import Case, cases_of
from ordseg.catalog.layouts.patterns import File, Pattern, files_at, pictures_or_arrays
from ordseg.catalog.spec import DataSpec
from ordseg.data.sampling import EVALUATION_PIXELS, OVERLAP_PIXELS
from ordseg.errors import OrdsegError
from ordseg.files.atomic import atomic
from ordseg.files.codes import LabelCodes
from ordseg.files.mask_writing import mask_suffix, write_mask, write_png
from ordseg.files.outputs import Outcome, check_distinct
from ordseg.files.ownership import ARRAY_SIGNATURE, check_replaceable, is_prediction
from ordseg.files.pairing import split_extension
from ordseg.files.parallel import map_in_threads, map_in_turn
from ordseg.files.tiff import Tag, position_of
from ordseg.inference.predictor import Predictor, Prepared
from ordseg.report.pictures import overlay
from ordseg.transforms.large_scores import MOST_VALUES_AT_ONCE

_BATCH = 16

Item = tuple[str, Prepared]


class _Source(NamedTuple):
    files: list[Path]
    position: list[Tag]
    mask: Path


class _Batch(NamedTuple):
    items: list[Item]
    log_probs: Tensor


@dataclass
class Outputs:
    """Where predictions go.

    Attributes:
        masks: One PNG or GeoTIFF per image, in the training masks' values.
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
    outcome = Outcome({}, [])
    sources = _sources(images, outputs, predictor.spec, outcome.problems)
    decode_and_write = partial(_decode_and_write, predictor, outputs, sources)

    def read(name: str) -> Item:
        return name, predictor.prepare(sources[name].files)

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


def _decode_and_write(
    predictor: Predictor, outputs: Outputs, sources: dict[str, _Source], batch: _Batch
) -> dict[str, str | None]:
    """Returns the caveat about each image."""
    count, caveats = len(predictor.order), {}
    codes = LabelCodes.parse(range(count)) if outputs.indices else predictor.spec.codes
    palette = None if outputs.indices else predictor.spec.colours
    for (name, image), log_probs, decoded in zip(*batch, predictor.decode(batch.log_probs), strict=True):
        labels = image.without_no_data(decoded.labels)
        write_mask(sources[name].mask, labels, codes, palette, sources[name].position)
        if outputs.overlays:
            write_png(outputs.overlays / f"{name}.png", overlay(image.sample.image, labels, count))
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


def _sources(images: Path, outputs: Outputs, spec: DataSpec, problems: list[str]) -> dict[str, _Source]:
    """Each image by the name of its outputs, once it is sure that writing them destroys nothing."""
    folders = [folder for folder in (outputs.masks, outputs.overlays) if folder]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise OrdsegError("masks and overlays have the same file names; give each its own folder")
    if images.is_file():
        files = [File(*split_extension(images.name), images)]
    else:
        files, patterns = files_at(images)
        files = files if patterns else pictures_or_arrays(files)
    # What an earlier run has written among the images is none of them.
    base = (images if images.is_dir() else images.parent).resolve()
    if not images.exists() or any(folder.resolve().is_relative_to(base) for folder in folders):
        files = [file for file in files if not is_prediction(file.path)]
    if not files:
        raise OrdsegError(f"{images}: it holds no images")

    check_distinct((file.stem, file.path) for file in files)

    def source_of(case: Case) -> tuple[str, _Source]:
        position = position_of(case.file.path)
        mask = outputs.masks / f"{case.name}{mask_suffix(2, position)}"
        return case.name, _Source([file.path for file in case.channels.values()], position, mask)

    stems = [*filter(None, [spec.channel_pattern]), "{case}"]  # A file that names no channel is a whole image.
    patterns = [Pattern(stem, kind) for stem in stems for kind in {file.kind for file in files}]
    cases = cases_of(patterns, files, problems, spec.channel_names)
    whole = [case for case in cases if tuple(case.channels) in (("",), spec.channel_names)]
    sources = dict(map_in_turn(source_of, whole, problems))
    kinds = [(outputs.overlays, "png"), (outputs.probabilities, "npy")]
    further = [folder / f"{name}.{suffix}" for name in sources for folder, suffix in kinds if folder]
    check_replaceable([*(source.mask for source in sources.values()), *further])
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
