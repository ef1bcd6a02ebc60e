"""The config that ``ordseg inspect --write-config`` writes."""

import json
from collections.abc import Mapping
from typing import Any

from ordseg.survey.scan import Survey
from ordseg.survey.summary import upright_augmentation

# The winner of configs/studies/methods.yaml; decoding then removes the forbidden contacts.
RECIPE = """\
model:
  dice_weight: 1  # soft Dice beside cross-entropy
trainer:
  max_steps: 2000  # or max_epochs, or max_time: "00:00:05:00"; the schedule fits whichever ends first
"""
REGULARIZER = """\
  # For fewer forbidden contacts before decoding too:
  # callbacks: [ordseg.callbacks.CSNP]
"""


def config_text(survey: Survey, locations: Mapping[str, str]) -> str:
    """Commented YAML. ``locations`` are the folder options that the survey was given."""
    order, (size, crop) = survey.order, survey.geometry
    codes = survey.codes.to_dict()
    is_listed_chain = order.is_chain and list(order.depth) == sorted(order.depth)
    lines = [
        "# Written by ordseg inspect. Train with: ordseg train --config THIS_FILE --out RUN",
        "data:",
        f"  root: {_value(str(survey.root.resolve()))}",
        *(f"  {name}: {_value(value)}" for name, value in locations.items()),
        f"  classes:  # name: mask value{', outermost first' if order.edges else ''}",
        *(
            f"    {_name(name)}: {_value(_single(values))}"
            for name, values in zip(order.names, codes["classes"], strict=True)
        ),
    ]
    if not survey.proposal.sure:
        lines.append(f"  # Check the order: {survey.proposal.reason}.")
    if not order.edges:
        lines.append("  edges: []  # the contacts show no order, so nothing is forbidden")
    elif not is_listed_chain:
        lines += ["  edges:  # [outer, inner]", *(f"    - {_value(pair)}" for pair in order.named(order.edges))]
    if survey.allow:
        lines += ["  allow:  # these really touch in the masks", *(f"    - {_value(pair)}" for pair in survey.allow)]
    if codes["ignore"]:
        lines.append(f"  ignore: {_value(_single(codes['ignore']))}")
    lines.append(
        f"  size: {_value(size)}  # height and width; thin layers survive it"
        if size
        else f"  crop: {_value(crop)}  # shrinking would erase thin layers"
    )
    if upright := upright_augmentation(survey):
        lines += ["  augment:  # the classes are stacked", *(f"    {k}: {_value(v)}" for k, v in upright.items())]
    constrained = len(order.forbidden_pairs) > len(survey.allow)
    return "\n".join(lines) + "\n" + RECIPE + (REGULARIZER if constrained else "")


def _single(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML, with the quoting done


def _name(name: str) -> str:
    return name if name.isidentifier() else _value(name)
