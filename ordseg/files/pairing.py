"""Listing a folder's files, and the pairs of image and truth that are made of them."""

import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ordseg.errors import OrdsegError
from ordseg.files.formats import IMAGE_SUFFIXES

NamedFile = tuple[PurePosixPath, Path]
"""A file's stem, which is its path below some folder without the extension, and the file."""

_EXTENSION = re.compile(r"(\.nii)?\.\w+$", re.IGNORECASE)


@dataclass(frozen=True)
class Pair:
    """The files of an image and of its truth.

    Args:
        name: Unique within the data set, and free of file extensions.
        image: The image's file.
        masks: One file under the key ``""``, or one binary file per class under the class's name.
        split: ``train``, ``val`` or ``test`` where the user has chosen one.
        group: Images of one group, such as a patient, stay in one split.
        more_channels: Further files of the same image, whose channels follow those of ``image``.
        channel_pattern: The part of the images' pattern that tells the channel, by which prediction finds it too.
        channel_names: What stands for the channel there, for each of the image's files.
        more_masks: Further files of a class, each with its key in ``masks``. They are joined with that one.
        soft_level: The masks are soft maps, which are inside where they are above this value.
        coco_id: The mask is a COCO file, in which the image has this id.

    Example:
        >>> pair = Pair("a", Path("a_dapi.png"), {"": Path("a_mask.png")}, more_channels=(Path("a_actin.png"),))
        >>> [path.name for path in pair.image_files]
        ['a_dapi.png', 'a_actin.png']
    """

    name: str
    image: Path
    masks: Mapping[str, Path]
    split: str | None = None
    group: str | None = None
    more_channels: tuple[Path, ...] = ()
    channel_pattern: str | None = None
    channel_names: tuple[str, ...] = ()
    more_masks: tuple[tuple[str, Path], ...] = ()
    soft_level: float | None = None
    coco_id: str | None = None

    @property
    def image_files(self) -> tuple[Path, ...]:
        """All the files of the image, in the order of their channels."""
        return self.image, *self.more_channels

    @property
    def mask_files(self) -> tuple[tuple[str, Path], ...]:
        """All the files of the truth, each with its key in ``masks``."""
        return *self.masks.items(), *self.more_masks


@dataclass
class Found:
    """What a search for a data set's files has found.

    Args:
        pairs: The images with their masks.
        problems: Sentences about files that stop a run. They are shown together with those that reading finds.
        notes: Sentences that are only shown.

    Example:
        >>> Found([Pair("a", Path("images/a.png"), {"": Path("masks/a.png")})]).problems
        []
    """

    pairs: list[Pair] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def fold_case(text: str) -> str:
    """``text`` in the form in which names are compared across systems."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


def list_files(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """Every image or other kind of file below ``folder``, sorted, without the litter that file managers leave."""
    if not folder.is_dir():
        raise OrdsegError(f"{folder}: no such folder")
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        ancestor_again = any((above, here) in seen for above in Path(parent).parents)
        seen.add((Path(parent), here))
        folders[:] = [name for name in folders if not (ancestor_again or name.startswith((".", "__MACOSX", "@eaDir")))]
        base = Path(parent)
        for name in () if ancestor_again else files:
            if not name.startswith(".") and name.lower().endswith(suffixes):
                found.append(base / name)
    return sorted(found, key=str)


def stem_of(path: Path, folder: Path) -> str:
    """A file's path below ``folder``, without its extension."""
    relative = str(path)[len(str(folder)) + 1 :] if folder.parts else str(path)
    return split_extension(unicodedata.normalize("NFC", relative).replace(os.sep, "/"))[0]


def tails_of(path: str) -> list[str]:
    """A path as names are compared, and then without each of its first folders in turn."""
    parts = fold_case(path).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def split_extension(name: str) -> tuple[str, str]:
    """A name without its extension, and that in lower case, such as ``.png`` or ``.nii.gz``."""
    extension = _EXTENSION.search(name)
    return (name[: extension.start()], extension[0].lower()) if extension else (name, "")


def listed(folder: Path) -> list[NamedFile]:
    """List the image files below a folder, in the form that :func:`match` takes.

    Args:
        folder: Its sub-folders are searched too.

    Returns:
        Each file's stem and its path, sorted.

    Example:
        >>> listed(Path("cells/images"))  # doctest: +SKIP
        [(PurePosixPath('day1/a'), PosixPath('cells/images/day1/a.png'))]
    """
    return [(PurePosixPath(stem_of(path, folder)), path) for path in list_files(folder)]
