"""What ``ordseg inspect`` prints: plain values, or text."""

from collections import Counter
from typing import Any

import numpy as np

from ordseg.catalog.inspection import Inspection
from ordseg.catalog.layouts.patterns import as_written
from ordseg.catalog.plan import Plan
from ordseg.catalog.spec import DataSpec
from ordseg.errors import MOST_LISTED, short_list
from ordseg.files.masks import format_code
from ordseg.grid import format_shape
from ordseg.rules.declared import as_keys
from ordseg.rules.sentences import rule_lines
from ordseg.scores.contacts import border_lengths, contact_surface


def as_values(inspection: Inspection) -> dict[str, Any]:
    """What ``ordseg inspect --json`` prints."""
    order, spec, records = inspection.order, inspection.plan.spec, inspection.scan.labelled
    pixels = np.sum([record.counts.class_pixels for record in records], axis=0)
    contacts = np.sum([record.counts.contacts for record in records], axis=0)
    borders = border_lengths(contacts)
    touching = sorted(((a, b) for a, b in np.argwhere(np.triu(borders)).tolist()), key=lambda pair: -borders[pair])
    forbidden = Counter({record.pair.name: int(record.counts.contacts[:, order.cost > 0].sum()) for record in records})
    formats = [record.pixels for record in records]
    return {
        "images": len(records),
        "files": where_files_are(inspection),
        "splits": {split: len(members) for split, members in inspection.splits.records.items() if members},
        "sizes": dict(Counter(format_shape(record.grid.shape) for record in records).most_common()),
        "formats": dict(Counter(f"{each.channels} x {each.dtype}" for each in formats).most_common()),
        "value_range": [min(each.low for each in formats), max(each.high for each in formats)],
        "classes": [
            {
                "name": name,
                "values": [format_code(code) for code in codes],
                "pixels": count,
                "share": count / pixels.sum(),
            }
            for name, codes, count in zip(order.names, spec.codes.classes, pixels.tolist(), strict=True)
        ],
        "ignore": [format_code(code) for code in spec.codes.ignore],
        "edges": order.named(order.edges),
        "order_is_sure": inspection.proposal.sure,
        "allow": inspection.allow,
        "rules": as_keys(inspection.rules, spec.rank),
        "contacts": [
            {"classes": names, "count": int(borders[pair]), "forbidden": bool(order.cost[pair])}
            for pair, names in zip(touching, order.named(touching), strict=True)
        ],
        "cs_truth": contact_surface(contacts, order),
        "most_forbidden_contacts": {name: count for name, count in forbidden.most_common(MOST_LISTED) if count},
        "identical_images": inspection.scan.identical_images,
        "size": spec.size,
        "crop": spec.crop,
        "mean": spec.mean,
        "std": spec.std,
        "augment": upright_augmentation(inspection.plan),
        "notes": inspection.notes,
    }


def where_files_are(inspection: Inspection) -> dict[str, Any]:
    """The keys of a config that say which files are read, and how."""
    layout, threshold = inspection.folder.layout, inspection.folder.threshold
    patterns = {"images": as_written(layout.images), "masks": as_written(layout.masks)}
    return patterns if threshold is None else patterns | {"threshold": threshold}


def upright_augmentation(plan: Plan) -> dict[str, Any]:
    """The plan's settings that keep stacked classes the right way up; none for nested ones."""
    names = ("rotation", "vertical_flip", "horizontal_flip", "depth_flip") if any(plan.stacked) else ()
    return {name: choice for name in names if (choice := getattr(plan.augmentation, name)) is not None}


def as_text(inspection: Inspection) -> str:
    """What ``ordseg inspect`` prints."""
    values = as_values(inspection)
    low, high = values["value_range"]
    width = max(len(name) for name in inspection.order.names)
    total = sum(each["count"] for each in values["contacts"])
    lines = [
        f"{values['images']} images in {inspection.folder.root}: {inspection.splits}",
        *(f"{name.title() + ':':<9} {_listed(value)}" for name, value in values["files"].items()),
        f"Sizes:    {_with_counts(values['sizes'])}",
        f"Channels: {_with_counts(values['formats'])}, values {low:g} to {high:g}",
        "",
        "Classes, their mask values and their shares of the pixels:",
    ]
    for each in values["classes"]:
        lines.append(f"  {each['name']:<{width}}  {short_list(map(str, each['values'])):>8}  {each['share']:7.2%}")
    if values["ignore"]:
        lines.append(f"  ignored: {short_list(map(str, values['ignore']))}")
    lines += ["", "Contacts, as shares of all borders:"]
    for each in values["contacts"][: len(inspection.order) + 2 * MOST_LISTED]:
        one, other = each["classes"]
        mark = "  forbidden" if each["forbidden"] else ""
        lines.append(f"  {one:<{width}} | {other:<{width}}  {each['count'] / total:7.2%}{mark}")
    lines += ["", *_order_lines(inspection, values), "", *_rule_lines(inspection), "", *_plan_lines(inspection.plan)]
    if identical := values["identical_images"]:
        lines.append(f"Identical images: {short_list(' = '.join(names) for names in identical)}")
    return "\n".join(lines + [f"Note: {note}" for note in inspection.notes])


def describe_geometry(spec: DataSpec) -> str:
    """The size and the crops of training, as ``inspect`` and the start of a run both state them."""
    crops = f"{format_shape(spec.crop)} crops of " if spec.crop else ""
    images = f"images resized to {format_shape(spec.size)}" if spec.size else "images at their own size"
    return f"Training on {crops}{images}"


def _plan_lines(plan: Plan) -> list[str]:
    spec, augmentation = plan.spec, plan.augmentation
    reason = "since shrinking would erase thin layers" if spec.crop else "which thin layers survive"
    means, deviations = (short_list(f"{value:.4g}" for value in values) for values in (spec.mean, spec.std))
    flips = [{-1: "horizontal", -2: "vertical", -3: "depth"}[axis] for axis in augmentation.flips]
    changes = f"rotation by up to {augmentation.rotation:g} degrees, with {' and '.join(flips) or 'no'} flips"
    return [
        f"{describe_geometry(spec)}, {reason}",
        f"Standardisation: mean {means}; deviation {deviations}",
        f"Augmentation: {changes}{', since the classes are stacked' if any(plan.stacked) else ''}",
    ]


def _order_lines(inspection: Inspection, values: dict[str, Any]) -> list[str]:
    proposal = inspection.proposal
    if not inspection.order.edges:
        return [f"No credible order: {proposal.reason}. Training will use no regularizer or constraint."]
    doubt = "" if proposal.sure else " This is unsure: check it, and overrule it with --order."
    lines = [
        f"Order: {inspection.order}",
        f"  ({proposal.reason}).{doubt}",
        f"Contact surface of the ground truth: {values['cs_truth']:.2%}",
    ]
    if worst := values["most_forbidden_contacts"]:
        lines.append(f"  most from {_with_counts(worst)}")
    if inspection.allow:
        lines.append(f"Really touching, and so allowed: {', '.join(map('/'.join, inspection.allow))}")
    return lines


def _rule_lines(inspection: Inspection) -> list[str]:
    lines = rule_lines(inspection.rules, inspection.scan.rank, inspection.plan.evidence)
    return ["Rules for a valid mask:", *lines] if lines else ["Rules for a valid mask: the masks show none."]


def _listed(value: object) -> str:
    return short_list(value) if isinstance(value, list) else str(value)


def _with_counts(counts: dict[str, int]) -> str:
    return short_list(f"{name} ({count:,})" for name, count in counts.items())
