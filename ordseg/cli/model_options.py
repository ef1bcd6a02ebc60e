"""The options with which a user names their own code for a checkpoint."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from ordseg.errors import OrdsegError
from ordseg.files.configs import import_named


def add_model_options(parser: ArgumentParser) -> None:
    """Add ``--model``, ``--network`` and ``--decode``."""
    parser.add_argument("--model", help="your subclass of the module, as package.module.Class")
    parser.add_argument("--network", "--model.network", help="a class or function that builds your own network")
    parser.add_argument("--network_args", type=json.loads, default={}, help="its arguments, as JSON")
    parser.add_argument("--decode", choices=("auto", "consistent", "argmax"), help="default: as in training")


def model_arguments(options: Namespace) -> dict[str, Any]:
    """``module_class``, ``network`` and ``decode`` as the loaders take them."""
    try:
        network = import_named(options.network)(**options.network_args) if options.network else None
    except TypeError as error:
        raise OrdsegError(f"cannot build {options.network} ({error}); give its --network_args") from None
    return {
        "module_class": options.model and import_named(options.model),
        "network": network,
        "decode": options.decode,
    }
