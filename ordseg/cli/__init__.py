"""The ``ordseg`` command. Each command's own file does the heavy imports, so that this one starts at once."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ordseg.cli.startup import load_torch
from ordseg.errors import OrdsegError

COMMANDS = {
    "inspect": "Check a folder of images and masks, find its classes and their order, and write a config.",
    "train": "Fit, then test the best checkpoint, and write a report.",
    "predict": "Write a mask for each image in a folder.",
    "evaluate": "Score masks from any tool against the truth.",
    "fit": "Train and validate, as LightningCLI does.",
    "validate": "Score a checkpoint on the validation set.",
    "test": "Score a checkpoint on the test set, and write a report.",
    "study": "Compare methods over weights and folds, as the paper does.",
    "export": "Write a checkpoint as an ONNX model.",
}
_TRAINER_COMMANDS = ("train", "fit", "validate", "test")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status. ``ORDSEG_TRACEBACK=1`` shows errors in full."""
    args = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser("ordseg", description="Ordinal semantic segmentation.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    chosen = parser.parse_args(args[:1])
    if chosen.version:
        print("ordseg", import_module("importlib.metadata").version("ordseg"))
        return 0
    if not chosen.command:
        parser.print_help(sys.stderr)
        return 2

    if chosen.command in _TRAINER_COMMANDS:
        load_torch()
    module = import_module(f"ordseg.cli.{'trainer' if chosen.command in _TRAINER_COMMANDS else chosen.command}")
    try:
        module.run(
            argparse.ArgumentParser(f"ordseg {chosen.command}", description=COMMANDS[chosen.command]),
            args[1:],
        )
    except (OrdsegError, OSError) as error:
        if os.environ.get("ORDSEG_TRACEBACK"):
            raise
        print(f"ordseg {chosen.command}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
