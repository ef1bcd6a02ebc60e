"""The options with which a user names their own code for a checkpoint."""

import json
import math
from argparse import ArgumentParser, Namespace
from typing import Any

from ordseg.errors import OrdsegError


def add_model_options(parser: ArgumentParser) -> None:
    """Add ``--model``, ``--network``, ``--decode`` and the normalization of a loader of the user's own."""
    parser.add_argument("--model", help="your subclass of the module, as package.module.Class")
    parser.add_argument("--network", "--model.network", help="a class or function that builds your own network")
    parser.add_argument("--network_args", type=json.loads, default={}, help="its arguments, as JSON")
    parser.add_argument("--decode", choices=("auto", "consistent", "argmax"), help="default: as in training")
    loader = parser.add_argument_group("if your own loader fed the model (file values * scale - mean) / std")
    loader.add_argument("--scale", type=_fraction, help="such as 1/255")
    loader.add_argument("--mean", type=float, nargs="+", help="one number, or one per channel")
    loader.add_argument("--std", type=float, nargs="+", help="likewise")


def model_arguments(options: Namespace) -> dict[str, Any]:
    """``module_class``, ``network``, ``decode`` and ``normalization`` as the loaders take them."""
    from ordseg.catalog.normalization import Normalization
    from ordseg.files.configs import import_named

    declared = {name: value for name in ("scale", "mean", "std") if (value := getattr(options, name)) is not None}
    try:
        network = import_named(options.network)(**options.network_args) if options.network else None
    except TypeError as error:
        raise OrdsegError(f"cannot build {options.network} ({error}); give its --network_args") from None
    return {
        "module_class": options.model and import_named(options.model),
        "network": network,
        "decode": options.decode,
        "normalization": Normalization(**declared) if declared else None,
    }


def _fraction(text: str) -> float:
    numerator, _, denominator = text.partition("/")
    return float(numerator) / (float(denominator or 1) or math.nan)
