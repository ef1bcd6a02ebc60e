"""Which files of a folder are the images to predict, and what their masks are called."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ordseg.catalog.layouts.cases import without_part
from ordseg.catalog.layouts.patterns import File
from ordseg.errors import DataError, short_list
from ordseg.files.pairing import fold_case


def images_by_name(files: Sequence[File], channel_names: Sequence[str], problems: list[str]) -> dict[str, list[Path]]:
    """The files of each image in the order of its channels, by its stem without the channel.

    A file that names no channel is a whole image. An image that lacks some of its channels goes to ``problems``.
    """
    names = "|".join(map(re.escape, sorted(channel_names, key=len, reverse=True)))
    last_channel = re.compile(rf".*(?<![^\W_])({names})(?![^\W_])", re.IGNORECASE)
    found: dict[str, dict[str, File]] = defaultdict(dict)
    spelling: dict[str, str] = {}
    clashes = []
    for file in files:
        channel = last_channel.match(file.stem) if channel_names else None
        name = (without_part(file.stem, *channel.span(1)) or "image") if channel else file.stem
        channels = found[spelling.setdefault(fold_case(name), name)]
        key = fold_case(channel[1]) if channel else ""
        if rival := channels.get(key) or (
            next(iter(channels.values())) if channels and "" in (key, *channels) else None
        ):
            clashes.append(f"{file.path}: its mask would replace that of {rival.path.name}; rename one")
        channels[key] = file
    if clashes:
        raise DataError(clashes)

    images = {}
    for name, channels in found.items():
        wanted = [""] if "" in channels else channel_names
        if missing := [channel for channel in wanted if channel not in channels]:
            first = next(iter(channels.values()))
            problems.append(f"{first.path}: its image lacks the channel {short_list(missing)}; add that file")
        else:
            images[name] = [channels[channel].path for channel in wanted]
    return images
