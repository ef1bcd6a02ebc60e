"""The classes that a data set declares: in nnU-Net's ``dataset.json``, or in VOC's and CVAT's ``labelmap.txt``."""

import json
from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.files.masks import colour_codes
from ordseg.files.text import read_text

_IGNORED_NAMES = ("ignore", "ignored", "void")


class Legend(NamedTuple):
    """A data set's own classes.

    Attributes:
        path: The file that declares them.
        classes: The mask values of each, by its name.
        ignore: The values that it declares as ignored.
        is_nested: The classes are regions, each within the one before.
        indices: For classes that are declared as colours, the index of each colour. Masks may hold either.
    """

    path: Path
    classes: dict[str, list[int]]
    ignore: list[int]
    is_nested: bool = False
    indices: dict[int, int] | None = None

    def as_stored(self, values: Collection[int]) -> "Legend":
        """In indices, if masks with these values hold those."""
        if self.indices is None or len(self.indices.keys() & values) >= len(set(self.indices.values()) & set(values)):
            return self
        classes = {name: [self.indices[code] for code in codes] for name, codes in self.classes.items()}
        return Legend(self.path, classes, [self.indices[code] for code in self.ignore])


def find_legend(root: Path) -> Legend | None:
    """The legend in a data set's folder, if it has one."""
    for name, read in (("dataset.json", _of_nnunet), ("labelmap.txt", _of_labelmap)):
        if (path := root / name).is_file():
            try:
                return read(path, read_text(path))
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise OrdsegError(f"{path}: its classes cannot be read ({error}); mend it, or give --order") from None
    return None


def _of_nnunet(path: Path, text: str) -> Legend | None:
    about = json.loads(text)
    labels: dict[str, Any] | None = about.get("labels") if isinstance(about, dict) else None
    if not isinstance(labels, dict):
        return None
    if all(key.isdigit() for key in labels):  # The Decathlon and nnU-Net 1 have it the other way round.
        labels = {name: key for key, name in labels.items()}
    regions = {name: {int(value) for value in np.ravel(values)} for name, values in labels.items()}
    ignore = [value for name in _IGNORED_NAMES for value in regions.pop(name, ())]

    # A value belongs to the smallest region that holds it.
    classes, by_size = defaultdict(list), sorted(regions, key=lambda name: len(regions[name]))
    for value in sorted(set().union(*regions.values())):
        classes[next(name for name in by_size if value in regions[name])].append(value)
    inner = [name for name in reversed(by_size) if 0 not in regions[name]]
    is_nested = len(inner) > 1 and all(regions[a] > regions[b] for a, b in pairwise(inner))
    names = [name for name in classes if name not in inner] + inner if is_nested else list(classes)
    return Legend(path, {name: classes[name] for name in names}, ignore, is_nested)


def _of_labelmap(path: Path, text: str) -> Legend | None:
    rows = [line.split(":") for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    if not rows or not all(len(row) > 1 and row[1] for row in rows):
        return None  # It names the classes, but not their colours.
    codes = colour_codes(np.array([[int(part) for part in row[1].split(",")] for row in rows])).tolist()
    names = [row[0].strip() for row in rows]
    classes = {name: [code] for name, code in zip(names, codes, strict=True) if name not in _IGNORED_NAMES}
    ignore = [code for name, code in zip(names, codes, strict=True) if name in _IGNORED_NAMES]
    return Legend(path, classes, ignore, indices={code: index for index, code in enumerate(codes)})
