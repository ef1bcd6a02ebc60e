"""Finding a data set's images and masks by the names of their folders."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ordseg.catalog.geometry import evenly_spaced
from ordseg.errors import OrdsegError
from ordseg.files.formats import IMAGE_SUFFIXES
from ordseg.files.masks import foreground, read_mask
from ordseg.files.pairing import (
    IMAGE_WORDS,
    MASK_WORDS,
    SEPARATOR,
    SPLIT_WORDS,
    Found,
    NamedFile,
    Pair,
    fold_case,
    list_files,
    listed,
    match,
    without_word,
)
from ordseg.files.parallel import map_in_threads

_SPLIT = "|".join(SPLIT_WORDS)
_ROLE_FOLDER = re.compile(
    rf"(?:({_SPLIT}){SEPARATOR}?)?({'|'.join(IMAGE_WORDS + MASK_WORDS)})(?:{SEPARATOR}?({_SPLIT}|tr|ts))?"
)
_ROLE_SPLITS = {"tr": "train", "ts": "test"}  # nnU-Net's imagesTr and imagesTs


def find_pairs(root: Path, images: str | None = None, masks: str | None = None) -> Found:
    """Pair the images below ``root`` with their masks.

    Args:
        root: The data set's folder.
        images: The folder of the images, below ``root``. By default, folders named like ``images``.
        masks: The same for the masks. Without such folders, masks are the files named like ``x_mask``.
    """
    files = [] if images and masks else listed(root)
    image_files = listed(root / images) if images else _inside(files, IMAGE_WORDS)
    mask_files = listed(root / masks) if masks else _inside(files, MASK_WORDS)
    if not mask_files:
        names = ((fold_case(stem.name), (stem, path)) for stem, path in image_files or files)
        mask_files = [file for name, file in names if without_word(name, MASK_WORDS) != name]
    taken = {path for _, path in mask_files}
    image_files = [(stem, path) for stem, path in image_files or files if path not in taken]
    if not image_files or not mask_files:
        raise OrdsegError(
            f"{root}: found no {'masks' if image_files else 'images'}; put them in images/ and masks/, "
            f"or name their folders with `images` and `masks` (files must be {' '.join(IMAGE_SUFFIXES)})"
        )
    return match(image_files, mask_files)


def unlabelled_pairs(folder: Path) -> list[Pair]:
    """The images below ``folder``, as pairs without masks."""
    if not (paths := list_files(folder)):
        raise OrdsegError(f"{folder} holds no images")
    return [Pair(str(path), path, {}) for path in paths]


def check_drawn_on_black(pairs: Sequence[Pair]) -> None:
    """Raise if, in a sample of the pairs, all the files of single classes look like black shapes on white."""
    sample = (file for k in evenly_spaced(len(pairs)) for file in pairs[k].masks.items())
    tags = {path: tag for tag, path in sample if tag not in ("", "background")}
    drawn = [mask for mask in map_in_threads(read_mask, tags, []) if np.ptp(mask.values)]
    edges = (np.concatenate([*bright[[0, -1]], *bright.T[[0, -1]]]) for bright in map(foreground, drawn))
    # One class may well surround the others, but not every one of them.
    if len({tags[mask.path] for mask in drawn}) > 1 and all(edge.mean() > 0.5 for edge in edges):
        raise OrdsegError(
            f"{drawn[0].path}: it and the other classes' files are bright along the edge, as if drawn in black on "
            "white; invert them, or keep a single mask per image"
        )


def _inside(files: Iterable[NamedFile], words: Sequence[str]) -> list[NamedFile]:
    """The files in a folder named by one of ``words``, such as ``masks`` or ``train_masks``, without that word."""
    inside = []
    for stem, path in files:
        roles = [_ROLE_FOLDER.fullmatch(part.casefold()) for part in stem.parts[:-1]]
        if next((role[2] for role in reversed(roles) if role), None) in words:
            folders = (
                role[1] or _ROLE_SPLITS.get(role[3], role[3] or "") if role else part
                for role, part in zip(roles, stem.parts, strict=False)
            )
            inside.append((PurePosixPath(*folders, stem.name), path))
    return inside
