"""One pass over a data set's files: it checks them, notes their facts, and fills the cache."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ordseg.data.facts import Facts
from ordseg.data.store import Sample, SampleStore
from ordseg.errors import DataError, OrdsegError
from ordseg.files.codes import Decoded
from ordseg.files.geometry import Size
from ordseg.files.images import read_image
from ordseg.files.pairing import Found, Pair, list_images
from ordseg.files.reading import both, check_size, read_all, shared_format
from ordseg.order import UNLABELLED


class Catalogue:
    """A data set's samples by position: first the labelled ones, then any unlabelled.

    Args:
        found: The labelled pairs.
        unlabelled: A folder of further images.
        read_labels: Gives a pair's labels.
        num_classes: How many there are.
        size: The size that training images are kept at.
        cache_bytes: The budget for keeping them.
    """

    def __init__(
        self,
        found: Found,
        unlabelled: str | Path | None,
        read_labels: Callable[[Pair], Decoded],
        num_classes: int,
        size: Size | None,
        cache_bytes: float,
    ) -> None:
        problems = list(found.problems)
        extra = list_images(Path(unlabelled)) if unlabelled else []
        if not (found.pairs or problems) or (unlabelled and not extra):
            raise OrdsegError(f"{unlabelled if found.pairs else 'the data set'} holds no images")
        self.pairs = found.pairs + [Pair(str(path), path, {}) for path in extra]
        self.labelled, self.unlabelled = range(len(found.pairs)), range(len(found.pairs), len(self.pairs))
        self.store = SampleStore(self._sample, cache_bytes)
        self._read_labels = read_labels
        self._sizes = {"train": size, "val": None}  # test images are read once, when their turn comes

        def scan(index: int) -> Facts:
            sample, strays = self._read(self.pairs[index])
            if (split := self.pairs[index].split or "train") in self._sizes:
                self.store.keep(index, self._sizes[split], sample.resized(self._sizes[split]))
            return Facts.of(sample, num_classes, strays)

        self.facts = list(read_all(scan, range(len(self.pairs)), problems, "Reading"))
        if not problems:
            self.pixels = shared_format(self.pairs, [each.pixels for each in self.facts], problems)
        if problems:
            raise DataError(problems)
        self.digests = [each.digest for each in self.facts]
        self.notes = list(found.notes)
        if strays := [each.strays for each in self.facts if each.strays]:
            self.notes.append(f"{sum(strays):,} pixels of unclear class in {len(strays)} masks are ignored")

    def settle(self, splits: Sequence[str | None]) -> None:
        """Swap what the scan kept for what each labelled image needs, now that its split is known."""
        held_out = {digest for digest, split in zip(self.digests, splits, strict=False) if split in ("val", "test")}
        if seen := [self.pairs[k].image for k in self.unlabelled if self.digests[k] in held_out]:
            raise DataError(
                f"{path}: it is also a validation or test image; take it out of `unlabelled`" for path in seen
            )
        moved = [(k, split) for k, split in enumerate(splits) if split != (self.pairs[k].split or "train")]
        for k, _ in moved:
            self.store.drop(k, self._sizes["train"])
        wanted = [(k, self._sizes[split]) for k, split in moved if split in self._sizes]
        for key, sample in zip(wanted, read_all(lambda key: self.store.get(*key), wanted, []), strict=True):
            self.store.keep(*key, sample)

    def _read(self, pair: Pair) -> tuple[Sample, int]:
        image, decoded = both(lambda: read_image(pair.image), lambda: self._read_labels(pair) if pair.masks else None)
        if decoded is None:
            return Sample(image, np.full(image.shape[:2], UNLABELLED, dtype=np.uint8)), 0
        check_size(decoded.labels.shape, image.shape, next(iter(pair.masks.values())), pair.image)
        return Sample(image, decoded.labels), decoded.strays

    def _sample(self, index: int) -> Sample:
        return self._read(self.pairs[index])[0]
