"""Bringing the checkpoints of earlier releases to today's format, one format at a time."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ordseg.order import ClassOrder
from ordseg.rules.real_contacts import rules_of_real_contacts
from ordseg.scores.table import best_mode

Checkpoint = dict[str, Any]


def _from_format_1(checkpoint: Checkpoint) -> None:
    """Format 2 has the network inside a pipeline, names the EMA so, describes images of any rank, and has rules."""
    _move_network_into_pipeline(checkpoint)
    callbacks = checkpoint.get("callbacks", {})
    if "AverageWeights" in callbacks:
        callbacks["EMA"] = callbacks.pop("AverageWeights")

    entry = checkpoint["ordseg"]
    data, rules = entry["data"], None
    if (borders := data.pop("borders")) is not None:  # Its one rule was to forbid the contacts that are not real.
        rules = rules_of_real_contacts(ClassOrder.from_edges(**data["order"]), np.array(borders)).to_dict()
    data |= {"rank": 2, "loader_normalization": None, "rules": rules, "familiar": None}
    if pixels := data["pixels"]:  # Nearly every image reaches from the lowest value to above the mean.
        data["familiar"] = {
            "low": pixels["low"],
            "high": pixels["high"],
            "dull_span": max(data["mean"]) - pixels["low"],
        }
    entry |= {"input_range": None, "verdicts": [], "reduced_size": None}  # Its `size` is what training had reached.
    states = (each for each in checkpoint.values() if isinstance(each, dict) and each.keys() == {"rule", "splits"})
    entry["splits"] = next(states, {})  # Only the DataModule had them, under the name of its class.

    # Format 1 took the direction of a user's own score from the words in its name.
    config = entry.get("config", {})
    if "init_args" in config.get("data", {}):  # Its splits were made without any guess at the groups.
        config["data"]["init_args"]["group_by"] = "given"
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
