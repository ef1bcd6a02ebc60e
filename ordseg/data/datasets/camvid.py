"""CamVid, with the paper's driving tree."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ordseg.catalog.layouts.by_name import match
from ordseg.catalog.splits import SPLITS
from ordseg.data.folder import FolderDataModule
from ordseg.files.pairing import Found, listed

_ON_THE_ROAD = {"pavement": 4, "car": 8, "pedestrian": 9, "bicyclist": 10}


class CamVidDataModule(FolderDataModule):
    """The 11-class CamVid as environment > road > pavement, car, pedestrian and bicyclist.

    Args:
        root: SegNet's ``CamVid`` folder (``train``, ``trainannot`` and so on), or one with images and masks.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> CamVidDataModule("CamVid").order.names[:3]
        ('environment', 'road', 'pavement')
    """

    def __init__(self, root: str | Path, **kwargs: Any) -> None:
        super().__init__(
            root=root,
            classes={"environment": [1, 0, 2, 5, 6, 7], "road": 3, **_ON_THE_ROAD},
            edges=[("environment", "road"), *(("road", name) for name in _ON_THE_ROAD)],
            ignore=11,
            **kwargs,
        )

    def find_pairs(self) -> Found:
        if not (self.root / "trainannot").is_dir():
            return super().find_pairs()
        images, masks = (
            [(split / stem, path) for split in SPLITS for stem, path in listed(self.root / f"{split}{suffix}")]
            for suffix in ("", "annot")
        )
        found = match(images, masks)
        found.pairs = [replace(pair, group=pair.image.stem.split("_")[0]) for pair in found.pairs]
        return found
