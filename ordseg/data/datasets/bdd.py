"""BDD100K's segmentation set, in the current layout and the two older ones."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from ordseg.catalog.layouts.by_name import match
from ordseg.data.base import OrdinalDataModule
from ordseg.data.datasets.driving_trees import DRIVABLE, Tree, driving_classes
from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes, MaskLabels
from ordseg.files.masks import read_mask
from ordseg.files.pairing import Found, NamedFile, Pair, listed
from ordseg.grid import check_same_shape

NoDrivable = Literal["wroadagents_nodrivable", "wroadagents_nodrivable_noabstract"]

_IMAGES = ("images/10k", "seg/images", "10k")
_SEMANTIC = ("labels/sem_seg/masks", "seg/labels", "seg_maps/labels", "bdd100k_seg_maps/labels", "labels")
_DRIVABLE = ("labels/drivable/masks", "drivable_maps/labels", "bdd100k_drivable_maps/labels", "labels")
_OLD_SEMANTIC, _OLD_DRIVABLE = "_train_id", "_drivable_id"
# The old package has these six turned on their side, and the current labels lack them.
_TURNED = {
    *("3d581db5-2564fb7e", "52e3fd10-c205dec2", "781756b0-61e0a182", "78ac84ba-07bd30c2"),
    *("80a9e37d-e4548ac1", "9342e334-33d167eb"),
}
# Background, alternative lane and own lane. The two releases use the same three values differently.
_DRIVABLE_CODES, _OLD_DRIVABLE_CODES = LabelCodes.parse([2, 1, 0]), LabelCodes.parse([0, 2, 1])


class _BDDDataModule(OrdinalDataModule):
    def __init__(self, root: str | Path, tree: Tree, **kwargs: Any) -> None:
        order, codes = driving_classes(tree, "bdd")
        super().__init__(order=order, codes=codes, **kwargs)
        self.root = Path(root).expanduser()

    def find_pairs(self) -> Found:
        """The official ``val`` is our test split, since the labels of the official ``test`` are withheld."""
        images = [(stem, path) for stem, path in self._files(_IMAGES) if stem.name not in _TURNED]
        masks = [
            (stem.with_name(stem.name.removesuffix(_OLD_SEMANTIC)), path)
            for stem, path in self._files(_SEMANTIC)
            if not stem.name.endswith((_OLD_DRIVABLE, "_color")) and stem.name.split("_")[0] not in _TURNED
        ]
        found = match(images, masks)
        found.pairs = [
            replace(pair, split="test" if pair.split == "val" else "train", group=pair.image.stem.split("-")[0])
            for pair in found.pairs
        ]
        return found

    def _files(self, places: tuple[str, ...]) -> list[NamedFile]:
        for place in places:
            if folders := [folder for split in ("train", "val") if (folder := self.root / place / split).is_dir()]:
                return [(folder.name / stem, path) for folder in folders for stem, path in listed(folder)]
        raise OrdsegError(f"{self.root}: found no {places[0]}/train; set root to the bdd100k folder")


class BDD10KDataModule(_BDDDataModule):
    """BDD10K: 8,000 driving frames. Void pixels are the class ``unknown``, as in the paper.

    Args:
        root: The ``bdd100k`` folder.
        tree: The class tree. Those with drivable areas need :class:`BDDIntersectedDataModule`.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> len(BDD10KDataModule("bdd100k").order)
        12
    """

    def __init__(self, root: str | Path, tree: NoDrivable = "wroadagents_nodrivable_noabstract", **kwargs: Any) -> None:
        if "nodrivable" not in tree:
            raise OrdsegError(f"tree={tree!r} needs drivable masks; use BDDIntersectedDataModule")
        super().__init__(root=root, tree=tree, **kwargs)


class BDDIntersectedDataModule(_BDDDataModule):
    """The 2,976 frames of BDD10K that have a drivable mask in the same split folder, painted over the rest.

    Args:
        root: The ``bdd100k`` folder.
        tree: The class tree.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> BDDIntersectedDataModule("bdd100k").order.names[-2:]
        ('drivable area', 'ego lane')
    """

    def __init__(self, root: str | Path, tree: Tree = "reduced", **kwargs: Any) -> None:
        super().__init__(root=root, tree=tree, **kwargs)

    def find_pairs(self) -> Found:
        found = super().find_pairs()
        lanes = {
            str(stem).removesuffix(_OLD_DRIVABLE): path
            for stem, path in self._files(_DRIVABLE)
            if stem.name.endswith(_OLD_DRIVABLE) or "drivable" in path.parts
        }
        if not lanes:
            raise OrdsegError(f"{self.root}: found no drivable masks in {_DRIVABLE[0]}")
        found.pairs = [
            replace(pair, masks={**pair.masks, "drivable": lanes[pair.name]})
            for pair in found.pairs
            if pair.name in lanes
        ]
        return found

    def read_labels(self, pair: Pair) -> MaskLabels:
        labels = self.codes.to_labels(read_mask(pair.masks[""])).labels
        if DRIVABLE[0] in self.order.names:
            path = pair.masks["drivable"]
            codes = _OLD_DRIVABLE_CODES if path.stem.endswith(_OLD_DRIVABLE) else _DRIVABLE_CODES
            lanes = codes.to_labels(read_mask(path)).labels
            check_same_shape(path, lanes.shape, pair.masks[""], labels.shape)
            for lane, name in enumerate(DRIVABLE, start=1):
                labels[lanes == lane] = self.order.names.index(name)
        return MaskLabels(labels)
