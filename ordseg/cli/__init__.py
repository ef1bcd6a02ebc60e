"""The ``ordseg`` command. Each command does its heavy imports when it runs, so that this one starts at once."""

import argparse
import sys
from collections.abc import Sequence

from ordseg.cli import decode, evaluate, export, inspect, predict, study, trainer
from ordseg.cli.status import Command, exit_status

COMMANDS: dict[str, tuple[Command, str]] = {
    "inspect": (
        inspect.run,
        "Check a folder of images and masks, find its classes and their order, and write a config.",
    ),
    "train": (trainer.run, "Fit, then test the best checkpoint, and write a report."),
    "predict": (predict.run, "Write a mask for each image in a folder."),
    "decode": (decode.run, "Turn the probabilities of any tool into valid masks."),
    "evaluate": (evaluate.run, "Score masks from any tool against the truth."),
    "fit": (trainer.run, "Train and validate, as LightningCLI does."),
    "validate": (trainer.run, "Score a checkpoint on the validation set."),
    "test": (trainer.run, "Score a checkpoint on the test set, and write a report."),
    "study": (study.run, "Compare methods over weights and folds, as the paper does."),
    "export": (export.run, "Write a checkpoint as an ONNX model."),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    args = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser("ordseg", description="Ordinal semantic segmentation.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    chosen = parser.parse_args(args[:1])
    if chosen.version:
        from importlib.metadata import version

        print("ordseg", version("ordseg"))
        return 0
    if not chosen.command:
        parser.print_help(sys.stderr)
        return 2

    command, summary = COMMANDS[chosen.command]
    return exit_status(command, argparse.ArgumentParser(f"ordseg {chosen.command}", description=summary), args[1:])
