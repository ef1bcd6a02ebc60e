"""Electron micrographs of rat spinal cord, from the AxonDeepSeg team (MIT licence)."""

from pathlib import Path, PurePosixPath
from typing import Any

import pooch

from ordseg.catalog.declaration import declare_classes
from ordseg.data.base import OrdinalDataModule
from ordseg.errors import OrdsegError
from ordseg.files.pairing import Found, Pair

_COMMIT = "a4d02a1adec4bde04267baab3770e18f441afd73"
_SOURCE = f"https://raw.githubusercontent.com/axondeepseg/data_axondeepseg_sem/{_COMMIT}"
_HELD_OUT = {"sub-rat1": "val", "sub-rat4": "test", "sub-rat6": "test"}  # the makers give no split


class AxonDataModule(OrdinalDataModule):
    """Ten images of background > myelin > axon, downloaded on first use and checked by their SHA-256.

    Args:
        root: Where the files are kept. Those that are there and whole are not fetched again.
        url: The makers' repository at a pinned commit, or a mirror of it.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> print(AxonDataModule().order)
        background > myelin > axon
    """

    checksums = Path(__file__).with_name("axon.txt")

    def __init__(self, root: str | Path = "data/axon-sem", url: str = _SOURCE, **kwargs: Any) -> None:
        order, codes = declare_classes({"background": 0, "myelin": [127, 128], "axon": 255})
        super().__init__(order=order, codes=codes, **kwargs)
        self.root = Path(root).expanduser()
        self._files = pooch.create(self.root, "")
        self._files.load_registry(self.checksums)
        self._files.urls = {name: f"{url.rstrip('/')}/{_path_in_source(name)}" for name in self._files.registry}

    def prepare_data(self) -> None:
        for name, url in self._files.urls.items():
            try:
                self._files.fetch(name)
            except (OSError, ValueError) as error:
                raise OrdsegError(f"could not download {url} to {self.root / name}: {str(error)[:200]}") from error

    def find_pairs(self) -> Found:
        pairs = []
        for name in map(PurePosixPath, self._files.registry):
            if name.parent.name == "images":
                rat, masks = name.stem.split("_")[0], {"": self.root / "masks" / name.name}
                pairs.append(Pair(name.stem, self.root / name, masks, _HELD_OUT.get(rat, "train"), rat))
        return Found(pairs)


def _path_in_source(name: str) -> str:
    path = PurePosixPath(name)
    image = f"{path.stem.split('_')[0]}/micr/{path.stem}_SEM"
    return f"{image}.png" if path.parent.name == "images" else f"derivatives/labels/{image}_seg-axonmyelin-manual.png"
