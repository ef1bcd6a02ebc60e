"""Synthetic nested shapes, for the demo and for trying things out."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from ordseg.data.folder import FolderDataModule
from ordseg.files.atomic import atomic
from ordseg.files.pairing import Found
from ordseg.sample import Labels, Pixels

_SHAPE = (64, 96)
_CLASSES: dict[str, Any] = {"background": 0, "wall": 85, "body": 170, "core": 255}
# Neighbours in the order look least alike, so an unsure network skips a class.
_COLOURS = np.array([[100, 105, 120], [135, 120, 115], [105, 120, 125], [140, 115, 130]])


class ShapesDataModule(FolderDataModule):
    """Noisy blobs of background > wall > body > core, drawn into a folder on first use.

    Args:
        root: Where the images and masks are written.
        count: How many to use.
        kwargs: The options of :class:`OrdinalDataModule`.

    Example:
        >>> print(ShapesDataModule(count=30).order)
        background > wall > body > core
    """

    def __init__(self, root: str | Path = "data/shapes", count: int = 240, **kwargs: Any) -> None:
        super().__init__(root=root, classes=_CLASSES, **kwargs)
        self.names = [f"shape_{number:04d}" for number in range(count)]

    def prepare_data(self) -> None:
        for number, name in enumerate(self.names):
            paths = [self.root / folder / f"{name}.png" for folder in ("images", "masks")]
            if not all(path.exists() for path in paths):
                image, labels = draw_shapes(np.random.default_rng(number))
                for path, values in zip(paths, (image, self.codes.firsts.astype(np.uint8)[labels]), strict=True):
                    if not path.exists():
                        with atomic(path, listed=False) as file:
                            Image.fromarray(values).save(file, "PNG")

    def find_pairs(self) -> Found:
        found, wanted = super().find_pairs(), set(self.names)
        return Found([pair for pair in found.pairs if pair.name in wanted], found.problems, found.notes)


def draw_shapes(random: np.random.Generator) -> tuple[Pixels, Labels]:
    """One ``(H, W, 3)`` image and its labels, which have no forbidden contact."""
    y, x = np.indices(_SHAPE)
    depth = np.full(_SHAPE, -np.inf)
    for _ in range(random.integers(2, 5)):
        row, column = random.uniform(0.15, 0.85, 2) * _SHAPE
        depth = np.maximum(depth, random.uniform(10, 20) - np.hypot(y - row, x - column))
    depth += 25 * gaussian_filter(random.normal(size=_SHAPE), 6)
    labels = np.digitize(depth, [0, random.uniform(1.8, 3), random.uniform(8, 11)]).astype(np.uint8)
    blotches = 70 * gaussian_filter(random.normal(size=(*_SHAPE, 3)), (2, 2, 0))
    image = _COLOURS[labels] + blotches + random.normal(0, 28, (*_SHAPE, 3))
    return image.clip(0, 255).astype(np.uint8), labels
