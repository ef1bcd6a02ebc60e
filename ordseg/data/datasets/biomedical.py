"""The paper's five biomedical data sets, in the layouts of the authors' group."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.ndimage import binary_fill_holes

from ordseg.catalog.data_folder import read_folder
from ordseg.data.base import OrdinalDataModule
from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes, MaskLabels
from ordseg.files.masks import foreground, read_mask
from ordseg.files.pairing import Found, Pair
from ordseg.order import ClassOrder
from ordseg.sample import resize_labels

_BAND = 60


class _GreyBandsDataModule(OrdinalDataModule):
    """``imgs/<stem>.jpg`` and ``masks/<stem>.bmp``, where each class is a band of 60 grey levels.

    Args:
        root: The folder that holds ``imgs`` and ``masks``, or ``subset`` with those in it.
        kwargs: The options of :class:`OrdinalDataModule`.
    """

    names: ClassVar[tuple[str, ...]]

    def __init__(self, root: str | Path, **kwargs: Any) -> None:
        last = len(self.names) - 1
        bands = [[grey for grey in range(256) if min(grey // _BAND, last) == label] for label in range(last + 1)]
        usual = [240 // last * label for label in range(last + 1)]  # first, so that predictions use them
        codes = LabelCodes(tuple(tuple(dict.fromkeys([grey, *band])) for grey, band in zip(usual, bands, strict=True)))
        super().__init__(order=ClassOrder.chain(self.names), codes=codes, **kwargs)
        self.root = Path(root).expanduser()

    def find_pairs(self) -> Found:
        return read_folder(
            self.root / "subset" if (self.root / "subset").is_dir() else self.root, "imgs", "masks"
        ).found


class BreastAestheticsDataModule(_GreyBandsDataModule):
    """Breast Aesthetics: 120 clinical photographs.

    Args:
        root: The folder that holds ``imgs`` and ``masks``, or ``subset`` with those in it.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> print(BreastAestheticsDataModule("data").order)
        background > torso > breast > nipple
    """

    names = ("background", "torso", "breast", "nipple")


class CervixDataModule(_GreyBandsDataModule):
    """Cervix-MobileODT: 1,480 photographs.

    Args:
        root: The folder that holds ``imgs`` and ``masks``, or ``subset`` with those in it.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> print(CervixDataModule("data").order)
        background > speculum > cervix > transformation zone > external os
    """

    names = ("background", "speculum", "cervix", "transformation zone", "external os")


class MobbioDataModule(_GreyBandsDataModule):
    """Mobbio: 1,817 photographs of eyes.

    Args:
        root: The folder that holds ``imgs`` and ``masks``, or ``subset`` with those in it.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> print(MobbioDataModule("data").order)
        background > sclera > iris > pupil
    """

    names = ("background", "sclera", "iris", "pupil")


class TeethUCVDataModule(_GreyBandsDataModule):
    """Teeth-UCV: 100 photographs of the upper jaw.

    Args:
        root: The folder that holds ``imgs`` and ``masks``, or ``subset`` with those in it.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> print(TeethUCVDataModule("data").order)
        background > mouth > gum and palate > teeth
    """

    names = ("background", "mouth", "gum and palate", "teeth")


class TeethISBIDataModule(OrdinalDataModule):
    """Teeth-ISBI: 40 bitewing radiographs, with one binary file per structure.

    Args:
        root: ``v2-TrainingData``, or the folder that holds it.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> print(TeethISBIDataModule("data").order)
        outside > film > enamel > dentin > pulp
    """

    def __init__(self, root: str | Path, **kwargs: Any) -> None:
        order = ClassOrder.chain(["outside", "film", "enamel", "dentin", "pulp"])
        super().__init__(order=order, codes=LabelCodes.parse(range(0, 241, _BAND)), **kwargs)
        self.root = Path(root).expanduser()

    def find_pairs(self) -> Found:
        root = self.root / "v2-TrainingData" if (self.root / "v2-TrainingData").is_dir() else self.root
        numbers = sorted(path.stem for path in root.glob("*.bmp") if path.stem.isdigit())
        if not numbers:
            raise OrdsegError(f"{root}: found no radiographs named like 1.bmp")
        pairs = []
        for n in numbers:
            layers = [root / "foreground" / f"{int(n):02d}.jpg", *(root / n / f"{n}_{j}.bmp" for j in (2, 3, 4))]
            pairs.append(Pair(n, root / f"{n}.bmp", dict(zip(self.order.names[1:], layers, strict=True))))
        return Found(pairs)

    def read_labels(self, pair: Pair) -> MaskLabels:
        """Each layer also covers the later ones and has no holes; a pixel's class is how many cover it."""
        shape = self.read_image(pair).grid.shape
        labels, covered = np.zeros((2, *shape), dtype=np.uint8)
        for path in reversed(list(pair.masks.values())):
            covered |= resize_labels(foreground(read_mask(path)).view(np.uint8), shape)
            labels += binary_fill_holes(covered)
        return MaskLabels(labels)
