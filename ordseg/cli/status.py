"""Showing a command's errors without a traceback."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable

from ordseg.errors import OrdsegError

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
