"""Reading whole pairs, many at a time, and gathering everything that is wrong with them."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import Decoded, LabelCodes, binary_layer
from ordseg.files.images import PixelFormat, Pixels
from ordseg.files.masks import Mask
from ordseg.files.pairing import Pair, fold_case
from ordseg.order import ClassOrder

Item = TypeVar("Item")
Result = TypeVar("Result")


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
    threads = threads or min(cpu_count(), 8)
    with ThreadPoolExecutor(threads) as pool:
        shown = tqdm(items, title, unit="file", leave=False, delay=0.2) if title else items
        futures = (pool.submit(read, item) for item in shown)
        pending = deque(islice(futures, threads))
        while pending:
            pending.extend(islice(futures, 1))
            try:
                yield pending.popleft().result()
            except OrdsegError as error:
                problems += error.problems if isinstance(error, DataError) else [str(error)]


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
