"""Showing a command's outcome, and its errors without a traceback."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ordseg.errors import DataError, OrdsegError

if TYPE_CHECKING:
    from ordseg.files.outputs import Outcome

Command = Callable[[ArgumentParser, list[str]], None]
"""Adds its options to the parser, and runs with the arguments."""

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory")  # torch's words on a GPU and on the CPU


def exit_status(command: Command, parser: ArgumentParser, args: list[str]) -> int:
    """Run a command, and return its exit status. ``ORDSEG_TRACEBACK=1`` shows errors in full."""
    try:
        command(parser, args)
    except (OrdsegError, OSError) as error:
        if os.environ.get("ORDSEG_TRACEBACK"):
            raise
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        is_memory = isinstance(error, MemoryError) or any(words in str(error) for words in _OUT_OF_MEMORY)
        if os.environ.get("ORDSEG_TRACEBACK") or not is_memory:
            raise
        remedy = "allow it more, lower data.batch_size or data.size, or cut large images into tiles"
        print(f"{parser.prog}: error: out of memory ({str(error).strip()[:200]}); {remedy}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def report_outcome(outcome: "Outcome", folder: Path) -> None:
    """Print what the user should know about the masks that were written, and raise the problems with the others."""
    for name, caveat in sorted(outcome.written.items()):
        if caveat:
            print(f"Note: {name}: {caveat}")
    print(f"Wrote {len(outcome.written)} masks to {folder}")
    if outcome.problems:
        raise DataError(outcome.problems)
