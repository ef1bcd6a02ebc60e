"""Showing how far the work on many files has come."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 30


def progress(items: Iterable[Item], title: str | None) -> Iterable[Item]:
    """The same items. With a ``title`` they are counted: by a bar on a terminal, and else in a line now and then."""
    if not title:
        return items
    if not sys.stderr.isatty():
        return _counted_in_lines(items, title)
    from tqdm import tqdm

    return tqdm(items, title, unit="file", leave=False, delay=0.2)


def _counted_in_lines(items: Iterable[Item], title: str) -> Iterator[Item]:
    total, printed = f" of {len(items):,}" if isinstance(items, Sized) else "", time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - printed >= SECONDS_BETWEEN_LINES:
            print(f"{title}: {done:,}{total} files", file=sys.stderr, flush=True)
            printed = time.monotonic()
        yield item
