"""Listing image files, and pairing each with its masks by name."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ordseg.errors import OrdsegError
from ordseg.files.formats import IMAGE_SUFFIXES, VOLUME_SUFFIXES

IMAGE_WORDS = ("images", "image", "imgs", "img")
MASK_WORDS = (
    *("masks", "mask", "labels", "label", "annotations", "annotation"),
    *("segmentations", "segmentation", "seg", "gt", "groundtruth", "ground_truth"),
)
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SEPARATOR = "[-_. ]"
_SPLIT_FOLDER = re.compile(rf"({'|'.join(SPLIT_WORDS)})(?:{SEPARATOR}?(?:set|data|dataset|\d{{4}}))?")

NamedFile = tuple[PurePosixPath, Path]
"""A file's stem, which is its path below some folder without the extension, and the file."""

TaggedMasks = dict[str, list[tuple[str, Path]]]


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

    @property
    def image_files(self) -> tuple[Path, ...]:
        """All the files of the image, in the order of their channels."""
        return self.image, *self.more_channels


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
    return unicodedata.normalize("NFC", text).casefold()


def list_files(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES + VOLUME_SUFFIXES) -> list[Path]:
    """Every image or other kind of file below ``folder``, sorted, without the litter that file managers leave."""
    if not folder.is_dir():
        raise OrdsegError(f"{folder}: no such folder")
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        ancestor_again = any((above, here) in seen for above in Path(parent).parents)
        seen.add((Path(parent), here))
        folders[:] = [name for name in folders if not (ancestor_again or name.startswith((".", "__MACOSX", "@eaDir")))]
        for name in () if ancestor_again else files:
            if not name.startswith(".") and name.lower().endswith(suffixes):
                found.append(Path(parent, name))
    return sorted(found, key=str)


def stem_of(path: Path, folder: Path) -> PurePosixPath:
    """A file's path below ``folder``, without its extension."""
    relative = str(path)[len(str(folder)) + 1 :] if folder.parts else str(path)
    return PurePosixPath(re.sub(r"(\.nii)?\.\w+$", "", unicodedata.normalize("NFC", relative).replace(os.sep, "/")))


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
    return [(stem_of(path, folder), path) for path in list_files(folder)]


def match(
    images: Sequence[NamedFile],
    masks: Sequence[NamedFile],
    when_spare: str = "masks have no image and are not used",
    class_names: Sequence[str] | None = None,
) -> Found:
    """Pair each image with the masks whose stem is its own, perhaps with a tag such as ``_mask`` or ``_nucleus``.

    Args:
        images: The stem and the path of each image.
        masks: Likewise for the masks.
        when_spare: What the note about masks without an image says.
        class_names: For masks among which those of other images are expected. An image's exact name then comes first,
            and a tag must be one of these, or one that all the masks have.

    Returns:
        The pairs, and a problem for each image that has no mask or too many.

    Example:
        >>> found = match([(PurePosixPath("a"), Path("a.jpg"))], [(PurePosixPath("a_mask"), Path("a_mask.png"))])
        >>> found.pairs[0].masks[""].name
        'a_mask.png'
    """
    found = Found()
    by_key = _images_by_key(images, found.problems)
    candidates, spare = _masks_by_image(masks, by_key.keys())
    if class_names is not None:
        spare += _take_out_others(candidates, masks, class_names)
    if spare:
        found.notes.append(f"{len(spare)} {when_spare}, such as {spare[0]}")

    per_class = _tags_are_classes(candidates, len(by_key))
    for key, (stem, path) in by_key.items():
        own = {tag if per_class else "": mask for tag, mask in candidates[key]}
        if not own:
            hint = f" (no image fits {spare[0]})" if spare else ""
            found.problems.append(f"{path}: it has no mask{hint}; add one with the same name, or move the file away")
        elif len(own) < len(candidates[key]):
            names = " and ".join(str(mask) for _, mask in candidates[key])
            found.problems.append(f"{path}: more than one mask fits it, {names}; keep one")
        else:
            found.pairs.append(Pair(str(stem), path, own, _split_of_folders(key)))
    return found


def _images_by_key(images: Sequence[NamedFile], problems: list[str]) -> dict[str, NamedFile]:
    """The images by their stems as names are compared. Of two with one stem, the second is a problem."""
    by_key: dict[str, NamedFile] = {}
    for stem, path in images:
        _, first = by_key.setdefault(fold_case(str(stem)), (stem, path))
        if first != path:
            problems.append(f"{path}: {first.name} has the same name, so one mask fits both; rename one")
    return by_key


def _masks_by_image(masks: Sequence[NamedFile], keys: Collection[str]) -> tuple[TaggedMasks, list[Path]]:
    """The tag and the path of the masks that fit each image's key, and the masks that fit none."""
    # An ending that all the images share, such as _training or _0000, tells none of them apart.
    endings = {re.split(SEPARATOR, key)[-1] for key in keys}
    shared_ending = tuple(endings) if len(endings) == 1 < len(keys) else ()
    # Later entries win, so an image's exact name comes last.
    owners = {without_word(key, words): key for words in (shared_ending, IMAGE_WORDS, ()) for key in keys}

    candidates: TaggedMasks = defaultdict(list)
    spare = []
    for stem, path in masks:
        for image_stem, tag in _readings(fold_case(str(stem))):
            if image_stem in owners:
                candidates[owners[image_stem]].append((tag, path))
                break
        else:
            spare.append(path)
    return candidates, spare


def _take_out_others(candidates: TaggedMasks, masks: Sequence[NamedFile], class_names: Sequence[str]) -> list[Path]:
    """Remove from each image's candidates those that belong to another image, and list them."""
    stems, classes, others = {path: fold_case(str(stem)) for stem, path in masks}, set(map(fold_case, class_names)), []
    tags = {tag for files in candidates.values() for tag, _ in files}
    known = {"", *classes} | {tag for tag in tags if all(tag in stem for stem in stems.values()) and len(stems) > 1}
    for key, files in candidates.items():
        own = [file for file in files if stems[file[1]] == key] or [file for file in files if file[0] in known]
        others += [path for tag, path in files if (tag, path) not in own]
        files[:] = own
    return others


def _tags_are_classes(candidates: TaggedMasks, image_count: int) -> bool:
    """Whether every mask has a tag, and a few tags keep recurring."""
    tags = Counter(tag for files in candidates.values() for tag, _ in files)
    if "" in tags or len(tags) < 2:
        return False
    uses_per_tag = tags.total() / len(tags)
    return image_count == 1 or uses_per_tag >= 1.5


def _split_of_folders(key: str) -> str | None:
    """The split that one of the folders in an image's stem is named after."""
    folders = (_SPLIT_FOLDER.fullmatch(part) for part in key.split("/")[:-1])
    return next((SPLIT_WORDS[folder[1]] for folder in folders if folder), None)


def without_word(stem: str, words: Sequence[str]) -> str:
    """``stem`` without the first of ``words`` that stands alone in its file name, or beside a number."""
    folder, slash, name = stem.rpartition("/")
    word = f"(?:{'|'.join(map(re.escape, words))})"
    pattern = rf"^{word}(?:{SEPARATOR}|(?![a-z]))|{SEPARATOR}{word}(?={SEPARATOR}|$)|(?<=\d){word}$"
    return folder + slash + re.sub(pattern, "", name, count=1) if words else stem


def _readings(stem: str) -> Iterable[tuple[str, str]]:
    """The ``(image stem, tag)`` pairs that a mask's stem may stand for, likeliest first."""
    yield stem, ""
    *folders, bare = without_word(stem, MASK_WORDS).split("/")
    yield "/".join([*folders, bare]), ""
    for cut in reversed(list(re.finditer(SEPARATOR, bare))):
        # A number is no tag: cell_1_2 is another picture than cell_1.
        if re.match(r"\d*[^\W\d_]", tag := bare[cut.end() :]):
            yield "/".join([*folders, bare[: cut.start()]]), tag
    for position, folder in enumerate(folders):
        if not _SPLIT_FOLDER.fullmatch(folder):
            for name in (bare, without_word(bare, [folder])):
                yield "/".join([*folders[:position], *folders[position + 1 :], name]), folder
