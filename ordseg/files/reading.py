"""Reading whole pairs, many at a time, and gathering everything that is wrong with them."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import Decoded, LabelCodes, binary_layer
from ordseg.files.geometry import spread
from ordseg.files.images import PixelFormat, Pixels
from ordseg.files.masks import Mask, foreground, read_mask
from ordseg.files.pairing import Pair, fold_case
from ordseg.order import ClassOrder

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 8


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_all(
    read: Callable[[Item], Result],
    items: Iterable[Item],
    problems: list[str],
    title: str | None = None,
    threads: int | None = None,
) -> Iterator[Result]:
    """``read`` each item in threads, in order and only a little ahead. Failures go to ``problems``."""
    threads = threads or min(cpu_count(), _MOST_WORKERS)
    with ThreadPoolExecutor(threads) as pool:
        futures = (pool.submit(_attempt, read, item) for item in _progress(items, title))
        pending = deque(islice(futures, threads))
        while pending:
            pending.extend(islice(futures, 1))
            results, failures = pending.popleft().result()
            problems += failures
            yield from results


def read_in_processes(
    read: Callable[[Item], Result], items: Sequence[Item], problems: list[str], title: str
) -> Iterator[Result]:
    """:func:`read_all` for many short steps, where threads would queue for the GIL. Results should be small."""
    workers = max(1, min(cpu_count(), _MOST_WORKERS, len(items)))
    with ProcessPoolExecutor(workers) as pool:
        outcomes = pool.map(partial(_attempt, read), items, chunksize=min(32, 1 + len(items) // (8 * workers)))
        for _, (results, failures) in zip(_progress(items, title), outcomes, strict=True):
            problems += failures
            yield from results


def _attempt(read: Callable[[Item], Result], item: Item) -> tuple[list[Result], list[str]]:
    try:
        return [read(item)], []
    except OrdsegError as error:
        return [], error.problems if isinstance(error, DataError) else [str(error)]


def _progress(items: Iterable[Item], title: str | None) -> Iterable[Item]:
    return tqdm(items, title, unit="file", leave=False, delay=0.2) if title else items


def both(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """The results of two reads. If the first fails the second is still tried, to report all at once."""
    try:
        one = first()
    except OrdsegError as error:
        try:
            second()
        except OrdsegError as other:
            raise DataError([str(error), str(other)]) from None
        raise
    return one, second()


def labels_of(masks: Mapping[str, Mask], order: ClassOrder, codes: LabelCodes) -> Decoded:
    """The labels of one mask, or of binary masks per class with inner classes painted over outer ones."""
    label = {fold_case(name): k for k, name in enumerate(order.names)}
    first = next(iter(masks.values()))
    if len(masks) == 1 and masks.keys().isdisjoint(label):
        return codes.decode(first)
    for tag, mask in masks.items():
        if tag not in label:
            raise OrdsegError(f"{mask.path}: it shows a class {tag!r}; add that to `classes` or move the file")
        check_size(mask.shape, first.shape, mask.path, first.path)
    labels = np.zeros(first.shape, dtype=np.uint8)
    for tag in sorted(masks, key=lambda tag: (order.depth[label[tag]], label[tag])):
        labels[binary_layer(masks[tag])] = label[tag]
    return Decoded(labels)


def check_drawn_on_black(pairs: Sequence[Pair]) -> None:
    """Raise if, in a sample of the pairs, all the files of single classes look like black shapes on white."""
    sample = (file for k in spread(len(pairs)) for file in pairs[k].masks.items())
    tags = {path: tag for tag, path in sample if tag not in ("", "background")}
    drawn = [mask for mask in read_all(read_mask, tags, []) if np.ptp(mask.values)]
    edges = (np.concatenate([*bright[[0, -1]], *bright.T[[0, -1]]]) for bright in map(foreground, drawn))
    # One class may well surround the others, but not every one of them.
    if len({tags[mask.path] for mask in drawn}) > 1 and all(edge.mean() > 0.5 for edge in edges):
        raise OrdsegError(
            f"{drawn[0].path}: it and the other classes' files are bright along the edge, as if drawn in black on "
            "white; invert them, or keep a single mask per image"
        )


def check_size(shape: Sequence[int], expected: Sequence[int], path: object, other: object) -> None:
    """Raise unless the file at ``path`` has the height and width of ``other``."""
    if tuple(shape[:2]) != tuple(expected[:2]):
        turned = tuple(shape[:2]) == tuple(expected[1::-1])
        remedy = "turn it to match the picture as viewers show it" if turned else "export both at one size"
        raise OrdsegError(
            f"{path}: its size is {shape[1]}x{shape[0]}, but {other} is {expected[1]}x{expected[0]}; {remedy}"
        )


def digest_of(image: Pixels) -> str:
    """Equal for images with equal pixels, however they were compressed."""
    digest = hashlib.sha1(str(image.shape).encode(), usedforsecurity=False)
    digest.update(image.data)
    return digest.hexdigest()[:16]


def shared_format(pairs: Sequence[Pair], formats: Sequence[PixelFormat], problems: list[str]) -> PixelFormat:
    """The format of a whole set. Images that cannot be brought to it go to ``problems``."""
    shared = PixelFormat.shared_by(formats)
    example = next(pair.image for pair, each in zip(pairs, formats, strict=True) if each.dtype == shared.dtype)
    for pair, each in zip(pairs, formats, strict=True):
        try:
            shared.gain_from(each)
        except OrdsegError as error:
            like = f" (as in {example.name})" if each.dtype != shared.dtype else ""
            problems.append(f"{pair.image}: {error}{like}")
    return shared
