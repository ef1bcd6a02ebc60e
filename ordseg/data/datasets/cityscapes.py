"""Cityscapes, with the classes of the paper's driving trees."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from ordseg.catalog.layouts.by_name import match
from ordseg.data.base import OrdinalDataModule
from ordseg.data.datasets.bdd import NoDrivable
from ordseg.data.datasets.driving_trees import Void, driving_classes
from ordseg.errors import OrdsegError
from ordseg.files.pairing import Found, NamedFile, listed


class CityscapesDataModule(OrdinalDataModule):
    """The fine annotations of Cityscapes. Its ``val`` is our test split, and a city is a group.

    Args:
        root: The folder that holds ``leftImg8bit`` and ``gtFine``.
        tree: The class tree. A BDD10K model with the same tree can be tested here.
        folders: The official splits to read; ``[val]`` is enough for testing.
        void: With ``bdd``, what BDD leaves unlabelled, such as bridges and trailers, is ``unknown`` here too, so that
            a class means the same in both sets. ``paper`` gives those the classes that the paper's authors did.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> CityscapesDataModule("cityscapes").order.names[:3]
        ('unknown', 'environment', 'road')
    """

    def __init__(
        self,
        root: str | Path,
        tree: NoDrivable = "wroadagents_nodrivable_noabstract",
        folders: tuple[Literal["train", "val"], ...] = ("train", "val"),
        void: Void = "bdd",
        **kwargs: Any,
    ) -> None:
        if "nodrivable" not in tree:
            raise OrdsegError(f"tree={tree!r} needs drivable masks, which Cityscapes lacks; choose a nodrivable tree")
        order, codes = driving_classes(tree, "cityscapes", void)
        super().__init__(order=order, codes=codes, **kwargs)
        self.root, self.folders = Path(root).expanduser(), folders

    def find_pairs(self) -> Found:
        def files(package: str, suffix: str) -> list[NamedFile]:
            return [
                (folder / stem.with_name(stem.name.removesuffix(suffix)), path)
                for folder in self.folders
                for stem, path in listed(self.root / package / folder)
                if stem.name.endswith(suffix)
            ]

        found = match(files("leftImg8bit", "_leftImg8bit"), files("gtFine", "_gtFine_labelIds"))
        found.pairs = [
            replace(pair, split="test" if pair.split == "val" else "train", group=pair.image.parent.name)
            for pair in found.pairs
        ]
        return found
