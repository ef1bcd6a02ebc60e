"""The one pass that decodes every file."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ordseg.files.geometry import Size
from ordseg.files.images import PixelFormat, read_image
from ordseg.files.masks import Mask, read_mask
from ordseg.files.pairing import Pair
from ordseg.files.reading import both, check_size, digest_of, read_all

_KEPT_BYTES = 2**29  # Masks beyond this are read a second time.


class File(NamedTuple):
    """One pair, as far as it is known without knowing the classes."""

    pair: Pair
    shape: Size
    pixels: PixelFormat
    digest: str
    kept: Mapping[str, Mask] | None

    @property
    def masks(self) -> Mapping[str, Mask]:
        """The pair's masks."""
        return self.kept or {tag: read_mask(path) for tag, path in self.pair.masks.items()}


def read_files(pairs: Sequence[Pair], problems: list[str]) -> list[File]:
    """The pairs that can be read. What is wrong with the others goes to ``problems``."""

    def read(pair: Pair) -> File:
        image, masks = both(lambda: read_image(pair.image), lambda: {t: read_mask(p) for t, p in pair.masks.items()})
        for mask in masks.values():
            check_size(mask.shape, image.shape, mask.path, pair.image)
        return File(pair, (image.shape[0], image.shape[1]), PixelFormat.of(image), digest_of(image), masks)

    files, room = [], _KEPT_BYTES
    for file in read_all(read, pairs, problems, "Reading"):
        room -= sum(mask.values.nbytes + mask.lengths.nbytes for mask in file.masks.values())
        files.append(file if room > 0 else file._replace(kept=None))
    return files
