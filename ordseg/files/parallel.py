"""Working on many files at a time, and gathering everything that is wrong with them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from ordseg.errors import DataError, OrdsegError
from ordseg.files.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 8
_PIXELS_OF_ALL_WORKERS = 2**28
_worker = threading.local()

FAR_AHEAD = 32
"""For results that are small."""


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    problems: list[str],
    title: str | None = None,
    ahead: int = 1,
) -> Iterator[Result]:
    """Apply ``function`` to each item in threads, and yield the results in order. Failures go to ``problems``.

    Each thread works at most ``ahead`` items in advance. More keeps it busier, and holds more results in memory.
    """
    threads = min(cpu_count(), _MOST_WORKERS)
    with ThreadPoolExecutor(threads, initializer=_start_worker, initargs=(function, threads)) as pool:
        futures = ((item, pool.submit(_attempt_in_worker, item)) for item in progress(items, title))
        pending = deque(islice(futures, ahead * threads))
        while pending:
            pending.extend(islice(futures, 1))
            item, future = pending.popleft()
            results, failures = future.result() or _attempt(function, item)
            problems += failures
            yield from results


def map_in_turn(
    function: Callable[[Item], Result], items: Iterable[Item], problems: list[str], title: str | None = None
) -> Iterator[Result]:
    """:func:`map_in_threads` in the caller's thread, for steps too short to gain from others."""
    for item in progress(items, title):
        results, failures = _attempt(function, item)
        problems += failures
        yield from results


def map_in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], problems: list[str], title: str
) -> Iterator[Result]:
    """:func:`map_in_threads` for many short steps, where threads would queue for the GIL. Results should be small."""
    workers = max(1, min(cpu_count(), _MOST_WORKERS, len(items)))
    # Each worker gets the function and the items once, which costs a forked one nothing, and then only positions.
    of_position = partial(_apply_at, function, items)
    with ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(of_position, workers)) as pool:
        chunk = min(32, 1 + len(items) // (8 * workers))
        outcomes = pool.map(_attempt_in_worker, range(len(items)), chunksize=chunk)
        for item, outcome in zip(progress(items, title), outcomes, strict=True):
            results, failures = outcome or _attempt(function, item)
            problems += failures
            yield from results


def claim_room_for(pixels: int) -> None:
    """In a worker, hand the item back if it has an image too large for every worker to hold one.

    Such items are then worked on by the caller, one after the other.
    """
    if pixels > getattr(_worker, "most_pixels", pixels):
        raise _TooLargeForAWorker


class _TooLargeForAWorker(BaseException):
    """No ``Exception``, so that it passes the readers that turn those into messages."""


def _apply_at(function: Callable[[Item], Result], items: Sequence[Item], position: int) -> Result:
    return function(items[position])


def _start_worker(function: Callable[[Any], Any], workers: int) -> None:
    _worker.function, _worker.most_pixels = function, _PIXELS_OF_ALL_WORKERS // workers


def _attempt_in_worker(item: Any) -> tuple[list[Any], list[str]] | None:
    try:
        return _attempt(_worker.function, item)
    except _TooLargeForAWorker:
        return None


def _attempt(function: Callable[[Item], Result], item: Item) -> tuple[list[Result], list[str]]:
    try:
        return [function(item)], []
    except OrdsegError as error:
        return [], error.problems if isinstance(error, DataError) else [str(error)]


def run_both(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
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
