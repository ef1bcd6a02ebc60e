"""Process-wide settings that make starting quicker. They suit a command, and would be rude in a library."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing_torch() -> Iterator[None]:
    """For the imports that bring torch in. A process that has it already is left as it is."""
    if "torch" in sys.modules:
        yield
        return
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages: a fresh tensor costs far fewer page faults
    with importing():
        yield


@contextmanager
def importing() -> Iterator[None]:
    """Imports make up to a million objects that live for ever, so looking among them for garbage is lost time."""
    if "numpy" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
