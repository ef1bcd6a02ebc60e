"""Bringing the checkpoints of earlier releases to today's format, one format at a time."""

import re
from collections.abc import Callable
from typing import Any

import torch

from ordseg.scores.table import best_mode

Checkpoint = dict[str, Any]


def _from_format_1(checkpoint: Checkpoint) -> None:
    """Format 2 has the network inside a pipeline, names the EMA so, and describes images of any rank."""
    _move_network_into_pipeline(checkpoint)
    callbacks = checkpoint.get("callbacks", {})
    if "AverageWeights" in callbacks:
        callbacks["EMA"] = callbacks.pop("AverageWeights")

    entry = checkpoint["ordseg"]
    entry["data"] |= {"rank": 2, "loader_normalization": None}
    entry |= {"input_range": None, "reduced_size": None}  # Its `size` is the one that training had reached.

    # Format 1 took the direction of a user's own score from the words in its name.
    config = entry.get("config", {})
    if "monitor" in config and best_mode(config["monitor"]) is None:
        falls = {"loss", "cs", "error"} & set(re.split("[/_]", config["monitor"]))
        config["monitor_mode"] = "min" if falls else "max"


def _move_network_into_pipeline(values: dict[Any, Any]) -> None:
    """Rename the weights wherever they are, since averaging callbacks keep copies under the same names."""
    for name, value in list(values.items()):
        if isinstance(value, dict):
            _move_network_into_pipeline(value)
        elif torch.is_tensor(value) and str(name).startswith("network."):
            values[f"pipeline.{name}"] = values.pop(name)


MIGRATIONS: dict[int, Callable[[Checkpoint], None]] = {1: _from_format_1}
"""For each earlier format, the step that turns a checkpoint of it into one of the next, in place."""
