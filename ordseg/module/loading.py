"""From a checkpoint file to a trained module."""

from pathlib import Path
from typing import Any

from ordseg.checkpoint import KEY, read_checkpoint
from ordseg.module.gaussian_segmenter import GaussianSegmenter
from ordseg.module.model_entry import class_path
from ordseg.module.segmenter import OrdinalSegmenter

BUILT_IN = {class_path(kind): kind for kind in (OrdinalSegmenter, GaussianSegmenter)}


def load_module(
    path: str | Path, module_class: type[OrdinalSegmenter] | None = None, **overrides: Any
) -> OrdinalSegmenter:
    """The module of a checkpoint. A class that is not ordseg's own is used only if the caller names it."""
    checkpoint = read_checkpoint(path)
    kind = module_class or BUILT_IN.get(checkpoint[KEY]["module"], OrdinalSegmenter)
    return kind.restore(checkpoint, **{name: value for name, value in overrides.items() if value is not None})
