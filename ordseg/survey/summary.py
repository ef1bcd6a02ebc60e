"""A survey as plain values, and as text."""

from collections import Counter
from typing import Any

import numpy as np

from ordseg.files.geometry import UPRIGHT_ROTATION, lopsided_axes
from ordseg.files.masks import format_code
from ordseg.files.splits import SPLITS
from ordseg.scores import border_lengths, contact_surface
from ordseg.survey.scan import SIDES, STRIPE, Survey

_SHOWN = 5


def as_values(survey: Survey) -> dict[str, Any]:
    """What ``ordseg inspect --json`` prints."""
    order, files, counted = survey.order, survey.files, survey.counted
    pixels = np.sum([each.pixels for each in counted], axis=0)
    contacts = np.sum([each.contacts for each in counted], axis=0)
    borders = border_lengths(contacts)
    forbidden = [int((each.contacts * (order.cost > 0)).sum()) for each in counted]
    touching = sorted(((a, b) for a, b in np.argwhere(np.triu(borders)).tolist()), key=lambda pair: -borders[pair])
    return {
        "images": len(files),
        "splits": dict(Counter(survey.splits)),
        "sizes": dict(Counter(f"{file.shape[1]}x{file.shape[0]}" for file in files).most_common()),
        "formats": dict(Counter(f"{file.pixels.channels} x {file.pixels.dtype}" for file in files).most_common()),
        "value_range": [min(file.pixels.low for file in files), max(file.pixels.high for file in files)],
        "classes": [
            {
                "name": name,
                "values": [format_code(code) for code in codes],
                "pixels": count,
                "share": count / pixels.sum(),
            }
            for name, codes, count in zip(order.names, survey.codes.classes, pixels.tolist(), strict=True)
        ],
        "ignore": [format_code(code) for code in survey.codes.ignore],
        "edges": order.named(order.edges),
        "order_is_sure": survey.proposal.sure,
        "allow": survey.allow,
        "contacts": [
            {"classes": names, "count": int(borders[pair]), "forbidden": bool(order.cost[pair])}
            for pair, names in zip(touching, order.named(touching), strict=True)
        ],
        "cs_truth": contact_surface(contacts, order),
        "most_forbidden_contacts": {
            files[k].pair.name: forbidden[k]
            for k in np.argsort(forbidden, kind="stable")[::-1][:_SHOWN]
            if forbidden[k]
        },
        "identical_images": survey.twins,
        "size": survey.geometry.size,
        "crop": survey.geometry.crop,
        "augment": upright_augmentation(survey),
        "notes": survey.notes + _mask_notes(survey),
    }


def upright_augmentation(survey: Survey) -> dict[str, Any]:
    """The settings that keep stacked classes the right way up; none for nested ones."""
    vertical, horizontal = lopsided_axes(survey.interior)
    upright = {"rotation": UPRIGHT_ROTATION, "vertical_flip": not vertical, "horizontal_flip": not horizontal}
    return upright if vertical or horizontal else {}


def as_text(survey: Survey) -> str:
    """What ``ordseg inspect`` prints."""
    values = as_values(survey)
    width = max(len(name) for name in survey.order.names)
    total = sum(each["count"] for each in values["contacts"])
    lines = [
        f"{values['images']} images in {survey.root}: "
        + _listed(f"{values['splits'].get(split, 0)} {split}" for split in SPLITS),
        f"Sizes:    {_listed(f'{size} ({n})' for size, n in values['sizes'].items())}",
        f"Channels: {_listed(f'{kind} ({n})' for kind, n in values['formats'].items())}"
        + ", values {:g} to {:g}".format(*values["value_range"]),
        "",
        "Classes, their mask values and their shares of the pixels:",
        *(f"  {c['name']:<{width}}  {_listed(map(str, c['values'])):>8}  {c['share']:7.2%}" for c in values["classes"]),
        *([f"  ignored: {_listed(map(str, values['ignore']))}"] if values["ignore"] else []),
        "",
        "Contacts, as shares of all borders:",
        *(
            f"  {each['classes'][0]:<{width}} | {each['classes'][1]:<{width}}  {each['count'] / total:7.2%}"
            + ("  forbidden" if each["forbidden"] else "")
            for each in values["contacts"][: len(survey.order) + 2 * _SHOWN]
        ),
        "",
    ]
    if survey.order.edges:
        doubt = "" if survey.proposal.sure else " This is unsure: check it, and overrule it with --order."
        lines += [f"Order: {survey.order}", f"  ({survey.proposal.reason}).{doubt}"]
        lines.append(f"Contact surface of the ground truth: {values['cs_truth']:.2%}")
    else:
        lines.append(f"No credible order: {survey.proposal.reason}. Training will use no regularizer or constraint.")
    if worst := values["most_forbidden_contacts"]:
        lines.append(f"  most from {_listed(f'{name} ({count:,})' for name, count in worst.items())}")
    if survey.allow:
        lines.append(f"Really touching, and so allowed: {', '.join(map('/'.join, survey.allow))}")
    size, crop = survey.geometry
    lines.append(
        "Training size: {1}x{0}, which thin layers survive".format(*size)
        if size
        else "Training on {1}x{0} crops, since shrinking would erase thin layers".format(*crop or ())
    )
    if values["augment"]:
        lines.append("The classes are stacked, so augmentation keeps them upright")
    if twins := values["identical_images"]:
        lines.append(f"Identical images: {_listed(' = '.join(names) for names in twins)}")
    return "\n".join(lines + [f"Note: {note}" for note in values["notes"]])


def _mask_notes(survey: Survey) -> list[str]:
    notes, named = [], list(zip((file.pair.name for file in survey.files), survey.counted, strict=True))
    if strays := [(name, each.strays) for name, each in named if each.strays]:
        notes.append(
            f"{sum(count for _, count in strays):,} stray or blended pixels of unclear class are ignored, "
            f"in {_listed(name for name, _ in strays)}"
        )
    for number, side in enumerate(SIDES):
        if faulty := [name for name, each in named if each.rims[number][survey.order.cost > 0].sum() > STRIPE]:
            notes.append(
                f"the {side} of {len(faulty)} masks looks faulty, a stripe of forbidden contacts along the edge: "
                f"{_listed(faulty)}"
            )
    return notes


def _listed(items: Any) -> str:
    items = list(items)
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else "")
