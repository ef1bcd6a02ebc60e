"""The words by which folders and files say what they hold."""

import re
from functools import lru_cache

SEPARATOR = "[-_. ]"
BOUNDARY = re.compile(r"(?<=[-_. /])|(?=[-_. /])|(?<=\d)(?=[^\W\d_])|(?<=[^\W\d_])(?=\d)|(?<=[a-z])(?=[A-Z])|^|$")
"""Where a word or a number of a name begins or ends, as in ``case01_outerMap``."""

IMAGE_WORDS = ("images", "image", "imgs", "img")
_MASK_FOLDERS = (
    *("masks", "mask", "labels", "label", "annotations", "annotation"),
    *("segmentations", "segmentation", "seg", "gt", "groundtruth", "ground_truth"),
)
MASK_WORDS = (*_MASK_FOLDERS, "ann", "annot", "manual", "truth")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SHORT_SPLITS = {"tr": "train", "ts": "test"}
"""Of nnU-Net's imagesTr and imagesTs."""

_SPLIT = "|".join(sorted(SPLIT_WORDS, key=len, reverse=True))
_SPLIT_FOLDER = re.compile(rf"({_SPLIT})(?:{SEPARATOR}?(?:set|data|dataset|\d{{4}}))?", re.IGNORECASE)
_ROLE_FOLDER = re.compile(
    rf"(?:(?P<before>{_SPLIT}){SEPARATOR}?)?(?:jpe?g|png)?(?P<role>{'|'.join(IMAGE_WORDS + _MASK_FOLDERS)})"
    rf"(?:{SEPARATOR}?(?:dir|(?P<after>{_SPLIT}|tr|ts)))?",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def role_folder(folder: str) -> re.Match[str] | None:
    """The match of a folder whose whole name says ``images`` or ``masks``, and perhaps a split."""
    return _ROLE_FOLDER.fullmatch(folder)


def with_split_field(folders: str) -> str:
    """Part of a pattern, with ``{split}`` for the first split in its folders, as in ``Task1_Training_Input/``."""
    word = re.search(rf"(?<![^\W\d_])(?:{_SPLIT})(?![^\W\d_])(?=.*/)", folders, re.IGNORECASE)
    return folders[: word.start()] + "{split}" + folders[word.end() :] if word and "{split}" not in folders else folders


def words_of(name: str) -> list[str]:
    """The words and the numbers of a name, in lower case."""
    return [word.casefold() for word in BOUNDARY.split(name) if word.isalnum()]


@lru_cache(maxsize=1024)
def has_word(name: str, words: tuple[str, ...]) -> bool:
    """Whether one of ``words`` stands alone in a name."""
    return not set(words_of(name)).isdisjoint(words)


@lru_cache(maxsize=1024)
def without_roles(folders: str) -> tuple[str, str | None]:
    """A path of folders as it stands in an image's name, and the split that it gives.

    >>> without_roles("site/imagesTr")
    ('site/train', 'train')
    """
    parts = []
    for folder in folders.split("/"):
        role = role_folder(folder)
        split = (role["before"] or role["after"] or "").casefold() if role else ""
        parts.append(SHORT_SPLITS.get(split, split) if role else folder)
    splits = (SPLIT_WORDS[match[1].casefold()] for match in map(_SPLIT_FOLDER.fullmatch, parts) if match)
    return "/".join(filter(None, parts)), next(splits, None)
