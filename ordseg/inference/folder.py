"""Predicting a whole folder, with reading and writing kept off the network's path."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from ordseg.data.sampling import EVALUATION_PIXELS
from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.files.images import Pixels
from ordseg.files.pairing import fold_case, list_images, stem_of
from ordseg.files.reading import read_all
from ordseg.files.writing import atomic, save_png, written_by_us
from ordseg.inference.predictor import Predictor
from ordseg.report.pictures import overlay
from ordseg.scores import Labels

_BATCH = 16

Item = tuple[str, Pixels]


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
    codes = LabelCodes.parse(range(len(order))) if outputs.indices else predictor.lead.spec.codes
    problems: list[str] = []

    def predicted() -> Iterator[tuple[str, Pixels, Labels, Tensor | None]]:
        items = read_all(lambda name: (name, predictor.prepare(sources[name])), list(sources), problems, "Predicting")
        for batch in _batches(items):
            log_probs = predictor.log_probs([image for _, image in batch])
            kept = log_probs if outputs.probabilities else [None] * len(batch)
            for (name, image), labels, scores in zip(batch, predictor.decode(log_probs), kept, strict=True):
                yield name, image, labels, scores

    def write(result: tuple[str, Pixels, Labels, Tensor | None]) -> None:
        name, image, labels, log_probs = result
        pictures: list[tuple[Path, Image.Image]] = [(outputs.masks, codes.encode(labels))]
        pictures += [(outputs.overlays, overlay(image, labels, len(order)))] if outputs.overlays else []
        for folder, picture in pictures:
            save_png(folder / f"{name}.png", picture)
        if outputs.probabilities and log_probs is not None:
            with atomic(outputs.probabilities / f"{name}.npy") as scratch, scratch.open("wb") as file:
                np.save(file, np.stack([channel.exp().half().cpu().numpy() for channel in log_probs]))

    return sum(1 for _ in read_all(write, predicted(), problems)), problems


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
    for item in items:
        kind = item[1].shape, item[1].dtype
        waiting[kind].append(item)
        pixels += math.prod(item[1].shape[:2])
        while waiting and (pixels > EVALUATION_PIXELS or len(waiting.get(kind, ())) == _BATCH):
            batch = waiting.pop(max(waiting, key=lambda key: len(waiting[key])))
            pixels -= sum(math.prod(image.shape[:2]) for _, image in batch)
            yield batch
    yield from waiting.values()
