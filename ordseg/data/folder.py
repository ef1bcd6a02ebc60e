"""A folder of images and masks."""

from pathlib import Path
from typing import Any

from ordseg.catalog.data_folder import read_folder
from ordseg.catalog.declaration import declare_classes
from ordseg.data.base import OrdinalDataModule
from ordseg.files.codes import Value
from ordseg.files.pairing import Found


class FolderDataModule(OrdinalDataModule):
    """Images in ``root/images`` and masks of the same names in ``root/masks``.

    Args:
        root: The data set's folder.
        classes: Each class's name and its mask value, outermost first. A value is a number, a colour such as
            "#ff8000", or a list of those to merge. A plain list of names means the values 0, 1, 2 and so on.
        edges: ``[outer, inner]`` pairs of names, for an order that is no chain. An empty list means no order.
        allow: Pairs of classes that may touch although the order forbids it.
        abstract: Names in ``edges`` that only group other classes.
        ignore: Mask values that count in no loss and no score.
        images: Where the images are below ``root``: a folder, or patterns such as "imagesTr/{case}_{channel}.png".
            By default that is found from the names.
        masks: Likewise for the masks, such as "GT/{case}/{case}_{class}.png", or a COCO file.
        index: A table of stem, split and group, relative to ``root``. By default ``index.csv``, if it exists.
        select: Use only the rows of the index that have these cells.
        threshold: The masks are soft maps, and are inside where they exceed this share of their highest value.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> print(FolderDataModule("cells", {"background": 0, "cytoplasm": 128, "nucleus": 255}).order)
        background > cytoplasm > nucleus
    """

    def __init__(
        self,
        root: str | Path,
        classes: dict[str, Value] | list[str],
        edges: list[tuple[str, str]] | None = None,
        allow: list[tuple[str, str]] | None = None,
        abstract: list[str] | None = None,
        ignore: Value | None = None,
        images: str | list[str] | None = None,
        masks: str | list[str] | None = None,
        index: str | None = None,
        select: dict[str, str | int] | None = None,
        threshold: float | None = None,
        **kwargs: Any,
    ) -> None:
        order, codes = declare_classes(classes, edges, allow, abstract, ignore)
        super().__init__(order=order, codes=codes, **kwargs)
        self.root = Path(root).expanduser()
        self.images, self.masks, self.index, self.select = images, masks, index, select
        self.threshold = threshold

    def find_pairs(self) -> Found:
        places = self.images, self.masks, self.index
        return read_folder(self.root, *places, self.select, self.group_by, self.threshold, self.order.names).found
