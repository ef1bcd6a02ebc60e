"""The config that ``ordseg inspect --write-config`` writes."""

import json
from collections.abc import Mapping
from typing import Any

from ordseg.catalog.inspection import Inspection
from ordseg.catalog.recipe import RECIPE
from ordseg.report.findings import upright_augmentation, where_files_are
from ordseg.rules.declared import as_keys

_RULE_COMMENTS = {
    "stack": "what each column passes through; [] for no stack",
    "stack_axis": "the direction of those columns",
    "may_vanish": "layers that may thin to nothing, by name or by place in the stack, from 0",
    "max_step": "pixels that a surface may move between neighbours; {} for no limit",
    "free": "may lie anywhere",
    "pieces": "the most connected pieces of a class with all inside it; {} for no limit",
    "forbid": "these never touch either",
}


def config_text(inspection: Inspection, given: Mapping[str, str]) -> str:
    """Commented YAML. ``given`` are further options of the data section that ``inspect`` was given."""
    order, spec = inspection.order, inspection.plan.spec
    size, crop, codes = spec.size, spec.crop, spec.codes.to_dict()
    is_listed_chain = order.is_chain and list(order.depth) == sorted(order.depth)
    lines = [
        "# Written by ordseg inspect. Train with: ordseg train --config THIS_FILE --out RUN",
        "data:",
        f"  root: {_value(str(inspection.folder.root.resolve()))}",
        *(f"  {name}: {_value(value)}" for name, value in (where_files_are(inspection) | dict(given)).items()),
        f"  classes:  # name: mask value{', outermost first' if order.edges else ''}",
        *(
            f"    {_name(name)}: {_value(_single(values))}"
            for name, values in zip(order.names, codes["classes"], strict=True)
        ),
    ]
    if not inspection.proposal.sure:
        lines.append(f"  # Check the order: {inspection.proposal.reason}.")
    if not order.edges:
        lines.append("  edges: []  # the contacts show no order, so nothing is forbidden")
    elif not is_listed_chain:
        lines += ["  edges:  # [outer, inner]", *(f"    - {_value(pair)}" for pair in order.named(order.edges))]
    if inspection.allow:
        lines += [
            "  allow:  # these really touch in the masks",
            *(f"    - {_value(pair)}" for pair in inspection.allow),
        ]
    for key, value in as_keys(inspection.rules, spec.rank).items():
        lines.append(f"  {key}: {_value(value)}  # {_RULE_COMMENTS[key]}")
    if codes["ignore"]:
        lines.append(f"  ignore: {_value(_single(codes['ignore']))}")
    if size:
        lines.append(f"  size: {_value(size)}  # height and width; thin layers survive it")
    if crop:
        lines.append(f"  crop: {_value(crop)}  # shrinking would erase thin layers")
    if upright := upright_augmentation(inspection.plan):
        lines += ["  augment:  # the classes are stacked", *(f"    {k}: {_value(v)}" for k, v in upright.items())]
    lines += ["model:", f"  dice_weight: {RECIPE.model['dice_weight']:g}  # soft Dice beside cross-entropy", "trainer:"]
    lines += [
        f'  {limit}: {amount}  # or max_epochs, or max_time: "00:00:05:00"; the schedule fits whichever ends first'
        for limit, amount in RECIPE.budget.items()
    ]
    if len(order.forbidden_pairs) > len(inspection.allow):
        lines += ["  # For fewer forbidden contacts before decoding too:", "  # callbacks: [ordseg.callbacks.CSNP]"]
    return "\n".join(lines) + "\n"


def _single(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML, with the quoting done


def _name(name: str) -> str:
    return name if name.isidentifier() else _value(name)
