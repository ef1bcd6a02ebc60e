"""Masks that hold a share of annotators, or a probability, in place of a class."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.files.formats import OUTLINE_SUFFIX, read_raster
from ordseg.files.pairing import Found
from ordseg.files.parallel import FAR_AHEAD, map_in_threads
from ordseg.files.truth import brightness_of

MAJORITY = 0.5

_SOFT = re.compile(
    r"(?<![a-z])(?i:soft(?:_?maps?)?|prob(?:ability|abilities|s|_?maps?)?|votes?)(?![a-z])|(?<=[a-z])Soft"
)


def is_named_soft(name: str) -> bool:
    """Whether a path or a pattern says that its files are soft maps."""
    return bool(_SOFT.search(name))


def with_threshold(found: Found, threshold: float) -> Found:
    """The pairs, with their masks cut at a share of the highest value in any of them."""
    if not 0 <= threshold < 1:
        raise OrdsegError(f"threshold={threshold} is a share of the masks' highest value, from 0 up to 1")
    paths = [path for pair in found.pairs for _, path in pair.mask_files if path.suffix.lower() != OUTLINE_SUFFIX]
    # A file that cannot be read is reported by the scan.
    peaks = dict(map_in_threads(_highest_value, paths if threshold else [], [], "Soft maps", FAR_AHEAD))
    peak = max(peaks.values(), default=0)
    full_scale = next((top for top in (1, 255, 65535) if top / 2 < peak <= top), peak)  # No map need reach it.
    if full_scale >= 255 and (low := [path for path, own in peaks.items() if 0 < own <= 1]):
        raise OrdsegError(
            f"{low[0]} runs up to 1, and {max(peaks, key=peaks.__getitem__)} up to {peak:g}, so no `threshold` suits "
            "both; export them on one scale"
        )
    return replace(found, pairs=[replace(pair, soft_level=threshold * full_scale) for pair in found.pairs])


def _highest_value(path: Path) -> tuple[Path, float]:
    return path, float(np.nan_to_num(brightness_of(read_raster(path))).max())
