"""Process-wide settings that make torch quicker. They suit a command, and would be rude in a library."""

import gc
import os
import sys
from importlib import import_module


def load_torch() -> None:
    """Import torch and everything that a model needs, unless the process already has torch."""
    if "torch" in sys.modules:
        return
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages: a fresh tensor costs far fewer page faults
    # The imports make a million objects that live for ever, so looking among them for garbage is lost time.
    gc.disable()
    import_module("ordseg.module")
    gc.freeze()
    gc.enable()
