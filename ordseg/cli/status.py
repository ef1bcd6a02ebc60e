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


def exit_status(command: Command, parser: ArgumentParser, args: list[str]) -> int:
    """Run a command, and return its exit status. ``ORDSEG_TRACEBACK=1`` shows errors in full."""
    try:
        command(parser, args)
    except (OrdsegError, OSError) as error:
        if os.environ.get("ORDSEG_TRACEBACK"):
            raise
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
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
