"""Finding the images in a folder, and the mask of each."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ordseg.errors import OrdsegError
from ordseg.files.decode import IMAGE_SUFFIXES, VOLUME_SUFFIXES

_IMAGE_WORDS = ("images", "image", "imgs", "img")
_MASK_WORDS = (
    *("masks", "mask", "labels", "label", "annotations", "annotation"),
    *("segmentations", "segmentation", "seg", "gt", "groundtruth", "ground_truth"),
)
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SEPARATOR = "[-_. ]"
_SPLIT = "|".join(SPLIT_WORDS)
_SPLIT_FOLDER = re.compile(rf"({_SPLIT})(?:{_SEPARATOR}?(?:set|data|dataset|\d{{4}}))?")
_ROLE_FOLDER = re.compile(
    rf"(?:({_SPLIT}){_SEPARATOR}?)?({'|'.join(_IMAGE_WORDS + _MASK_WORDS)})(?:{_SEPARATOR}?({_SPLIT}|tr|ts))?"
)
_ROLE_SPLITS = {"tr": "train", "ts": "test"}  # nnU-Net's imagesTr and imagesTs


@dataclass(frozen=True)
class Pair:
    """An image and its truth.

    Attributes:
        name: Unique within the data set, and free of file extensions.
        masks: One file under the key ``""``, or one binary file per class under the class's name.
        split: ``train``, ``val`` or ``test`` where the user has chosen one.
        group: Images of one group, such as a patient, stay in one split.
    """

    name: str
    image: Path
    masks: Mapping[str, Path]
    split: str | None = None
    group: str | None = None


@dataclass
class Found:
    """Pairs, the problems that stop a run, and the notes that do not."""

    pairs: list[Pair] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def fold_case(text: str) -> str:
    """``text`` in the form in which names are compared across systems."""
    return unicodedata.normalize("NFC", text).casefold()


def list_images(folder: Path) -> list[Path]:
    """Every image below ``folder``, sorted, without the litter that file managers leave."""
    if not folder.is_dir():
        raise OrdsegError(f"{folder}: no such folder")
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        ancestor_again = any((above, here) in seen for above in Path(parent).parents)
        seen.add((Path(parent), here))
        folders[:] = [name for name in folders if not (ancestor_again or name.startswith((".", "__MACOSX", "@eaDir")))]
        for name in () if ancestor_again else files:
            if not name.startswith(".") and name.lower().endswith(IMAGE_SUFFIXES + VOLUME_SUFFIXES):
                found.append(Path(parent, name))
    return sorted(found, key=str)


def stem_of(path: Path, folder: Path) -> PurePosixPath:
    """A file's path below ``folder``, without its extension."""
    relative = str(path)[len(str(folder)) + 1 :] if folder.parts else str(path)
    return PurePosixPath(re.sub(r"(\.nii)?\.\w+$", "", unicodedata.normalize("NFC", relative).replace(os.sep, "/")))


def find_pairs(root: Path, images: str | None = None, masks: str | None = None) -> Found:
    """Pair the images below ``root`` with their masks.

    Args:
        root: The data set's folder.
        images: The folder of the images, below ``root``. By default, folders named like ``images``.
        masks: The same for the masks. Without such folders, masks are the files named like ``x_mask``.
    """
    files = [] if images and masks else listed(root)
    image_files = listed(root / images) if images else _inside(files, _IMAGE_WORDS)
    mask_files = listed(root / masks) if masks else _inside(files, _MASK_WORDS)
    if not mask_files:
        names = ((fold_case(stem.name), (stem, path)) for stem, path in image_files or files)
        mask_files = [file for name, file in names if _without(name, _MASK_WORDS) != name]
    taken = {path for _, path in mask_files}
    image_files = [(stem, path) for stem, path in image_files or files if path not in taken]
    if not image_files or not mask_files:
        raise OrdsegError(
            f"{root}: found no {'masks' if image_files else 'images'}; put them in images/ and masks/, "
            f"or name their folders with `images` and `masks` (files must be {' '.join(IMAGE_SUFFIXES)})"
        )
    return match(image_files, mask_files)


def match(
    images: Sequence[tuple[PurePosixPath, Path]],
    masks: Sequence[tuple[PurePosixPath, Path]],
    when_spare: str = "masks have no image and are not used",
) -> Found:
    """Pair ``(stem, path)`` images with the masks whose stem is theirs, perhaps with a tag."""
    found = Found()
    by_key: dict[str, tuple[PurePosixPath, Path]] = {}
    for stem, path in images:
        if (other := by_key.setdefault(fold_case(str(stem)), (stem, path))[1]) != path:
            found.problems.append(f"{path}: {other.name} has the same name, so one mask fits both; rename one")
    # An ending that all the images share, such as _training or _0000, tells none of them apart.
    endings = {re.split(_SEPARATOR, key)[-1] for key in by_key}
    shared = tuple(endings) if len(endings) == 1 < len(by_key) else ()
    owners = {_without(key, words): key for words in (shared, _IMAGE_WORDS, ()) for key in by_key}

    candidates: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    spare = []
    for stem, path in masks:
        owner = next(((owners[key], tag) for key, tag in _readings(fold_case(str(stem))) if key in owners), None)
        if owner:
            candidates[owner[0]].append((owner[1], path))
        else:
            spare.append(path)
    if spare:
        found.notes.append(f"{len(spare)} {when_spare}, such as {spare[0]}")

    # Where every mask has a tag, and a few tags keep recurring, they are the classes.
    tags = Counter(tag for files in candidates.values() for tag, _ in files)
    per_class = "" not in tags and len(tags) > 1 and 2 * tags.total() >= len(tags) * min(len(by_key) + 1, 3)
    unmatched = f" (no image fits {spare[0]})" if spare else ""
    for key, (stem, path) in by_key.items():
        files = [(tag if per_class else "", mask) for tag, mask in candidates[key]]
        if not files:
            found.problems.append(
                f"{path}: it has no mask{unmatched}; add one with the same name, or move the file away"
            )
        elif len(dict(files)) < len(files) or (len(files) > 1 and "" in dict(files)):
            names = " and ".join(str(mask) for _, mask in files)
            found.problems.append(f"{path}: more than one mask fits it, {names}; keep one")
        else:
            named = (_SPLIT_FOLDER.fullmatch(part) for part in key.split("/")[:-1])
            split = next((SPLIT_WORDS[folder[1]] for folder in named if folder), None)
            found.pairs.append(Pair(str(stem), path, dict(files), split))
    return found


def listed(folder: Path) -> list[tuple[PurePosixPath, Path]]:
    """The stem and the path of each image below ``folder``."""
    return [(stem_of(path, folder), path) for path in list_images(folder)]


def _inside(files: Iterable[tuple[PurePosixPath, Path]], words: Sequence[str]) -> list[tuple[PurePosixPath, Path]]:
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


def _without(stem: str, words: Sequence[str]) -> str:
    """``stem`` without the first of ``words`` that stands alone in its file name, or beside a number."""
    folder, slash, name = stem.rpartition("/")
    word = f"(?:{'|'.join(map(re.escape, words))})"
    pattern = rf"^{word}(?:{_SEPARATOR}|(?![a-z]))|{_SEPARATOR}{word}(?={_SEPARATOR}|$)|(?<=\d){word}$"
    return folder + slash + re.sub(pattern, "", name, count=1) if words else stem


def _readings(stem: str) -> Iterable[tuple[str, str]]:
    """The ``(image stem, tag)`` pairs that a mask's stem may stand for, likeliest first."""
    yield stem, ""
    *folders, bare = _without(stem, _MASK_WORDS).split("/")
    yield "/".join([*folders, bare]), ""
    for cut in reversed(list(re.finditer(_SEPARATOR, bare))):
        # A number is no tag: cell_1_2 is another picture than cell_1.
        if re.match(r"\d*[^\W\d_]", tag := bare[cut.end() :]):
            yield "/".join([*folders, bare[: cut.start()]]), tag
    for position, folder in enumerate(folders):
        if not _SPLIT_FOLDER.fullmatch(folder):
            for name in (bare, _without(bare, [folder])):
                yield "/".join([*folders[:position], *folders[position + 1 :], name]), folder
