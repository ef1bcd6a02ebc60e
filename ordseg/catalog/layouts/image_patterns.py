"""Guessing which of a folder's files are the images, and the patterns that they may follow."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from os.path import commonprefix

from ordseg.catalog.folder_words import (
    BOUNDARY,
    IMAGE_WORDS,
    MASK_WORDS,
    SEPARATOR,
    SPLIT_WORDS,
    has_word,
    role_folder,
    with_split_field,
)
from ordseg.catalog.layouts.patterns import File, Pattern, escaped, pictures_or_arrays, without
from ordseg.files.formats import OUTLINE_SUFFIX

ImagesByFolder = dict[str, list[tuple[str, File]]]
"""By the pattern of their folder, the images with their stems below that folder."""

_FIRST_CHANNEL = "_0000"  # as nnU-Net numbers them
_CHANNEL = re.compile(r"_\d{4}$")
_SPLIT_AT_THE_END = re.compile(rf"(?<=.){SEPARATOR}(?:{'|'.join(SPLIT_WORDS)})$", re.IGNORECASE)
_WORD_IN_THE_MIDDLE = re.compile(rf"(?<=.){SEPARATOR}(?:{'|'.join(IMAGE_WORDS)}){SEPARATOR}(?=.)", re.IGNORECASE)


def likely_images(files: Sequence[File]) -> Iterator[ImagesByFolder]:
    """The files that may be the images, surest first: by their folder's name, and then those that name no mask."""
    candidates = [file for file in files if file.suffix != OUTLINE_SUFFIX]
    yield _in_folders(candidates, _folder_of_images)
    unmarked = [file for file in candidates if not has_word(file.stem.rpartition("/")[2], MASK_WORDS)]
    marked = without(files, unmarked)
    yield _in_folders([file for file in unmarked if not has_word(file.path.parent.name, MASK_WORDS)], _folder_of_inputs)
    yield in_one_folder("", _without_tagged([file for file in unmarked if not has_word(file.stem, MASK_WORDS)], marked))
    yield in_one_folder("", _without_tagged(unmarked, marked))


def in_one_folder(folder: str, files: Sequence[File]) -> ImagesByFolder:
    """The images in one folder, which is empty or ends with a slash."""
    below = [(file.stem[len(folder) :], file) for file in pictures_or_arrays(files)]
    return {escaped(folder): below} if below else {}


def possible_patterns(places: ImagesByFolder, has_channels: bool = True) -> Iterator[list[Pattern]]:
    """Ways to describe the images, from the plainest on. They differ in what is left for the case."""
    stems = [stem for images in places.values() for stem, _ in images]
    names = [stem.rpartition("/")[2] for stem in stems]
    yield _patterns(places, "{case}")
    if has_channels and _end_in_channels(stems):
        yield _patterns(places, "{case}_{channel}")
    yield _patterns(places, "{case}" + _shared_end(stems))
    if shared := commonprefix(stems).rpartition("/")[0]:  # as in images/10k/train
        yield _patterns(places, escaped(shared) + "/{case}")
    start = _shared_start(names)
    for name in ("{case}", start + "{case}", start + "{case}" + _shared_end(names), *_other_names(names)):
        yield _patterns(places, name, subfolders_apart=True)
    if all("{folder}" in place for place in places):  # Each case has folders of its own.
        yield _patterns({place.replace("{folder}", "{case}"): images for place, images in places.items()}, "*")


def _patterns(places: ImagesByFolder, name: str, subfolders_apart: bool = False) -> list[Pattern]:
    """Those with most fields come first, since ``{case}`` alone would fit their files too."""
    files = defaultdict(list)
    for place, images in places.items():
        for stem, file in images:
            subfolder = "{subfolder}/" if subfolders_apart and "/" in stem else ""
            files[place + subfolder + name, file.kind].append(file)
    patterns = [Pattern.of_files(stem, its_files) for (stem, _), its_files in files.items()]
    return sorted(patterns, key=lambda pattern: -len(pattern.fields))


def _end_in_channels(stems: Sequence[str]) -> bool:
    return all(map(_CHANNEL.search, stems)) and {_CHANNEL.sub(_FIRST_CHANNEL, stem) for stem in stems} <= set(stems)


def _other_names(names: Sequence[str]) -> Iterator[str]:
    if all(middles := [_WORD_IN_THE_MIDDLE.search(name) for name in names]) and middles[0]:
        yield "{part}" + middles[0][0] + "{case}"
    if all(splits := [_SPLIT_AT_THE_END.search(name) for name in names]) and splits[0]:
        yield "{case}" + splits[0][0][0] + "*"


def _shared_start(names: Sequence[str]) -> str:
    """The words that all the names begin with, up to the last that says ``image``."""
    shared = commonprefix([name.casefold() for name in names])
    word = re.match(rf".*(?:{'|'.join(IMAGE_WORDS)}){SEPARATOR}?", shared)
    return escaped(names[0][: word.end()]) if word and all(name[word.end() :] for name in names) else ""


def _shared_end(stems: Sequence[str]) -> str:
    """The words that all the stems end with, such as ``_leftImg8bit`` or ``/image``."""
    length, first = len(commonprefix([stem.casefold()[::-1] for stem in stems])), stems[0]
    cuts = (cut.start() for cut in BOUNDARY.finditer(first) if cut.start() >= max(len(first) - length, 1))
    end = next((first[cut:] for cut in cuts if not first[cut : cut + 1].isdigit()), "")
    return escaped(end) if len(stems) > 1 or has_word(end, IMAGE_WORDS) else ""


def _in_folders(files: Sequence[File], folder_pattern: Callable[[str], str | None]) -> ImagesByFolder:
    @lru_cache(maxsize=4096)
    def place_of(folders: str) -> tuple[str, int] | None:
        parts = folders.split("/")
        for depth in reversed(range(len(parts))):
            if pattern := folder_pattern(parts[depth]):
                return "{folder}/" * bool(depth) + pattern + "/", len("/".join(parts[: depth + 1])) + 1
            if role_folder(parts[depth]):  # It is one of masks, then.
                break
        return None

    places = defaultdict(list)
    for file in pictures_or_arrays([file for file in files if place_of(file.stem.rpartition("/")[0])]):
        place, length = place_of(file.stem.rpartition("/")[0]) or ("", 0)
        places[place].append((file.stem[length:], file))
    return places


def _folder_of_images(folder: str) -> str | None:
    role = role_folder(folder)
    if not role or role["role"].casefold() not in IMAGE_WORDS:
        return None
    start, end = role.span("before" if role["before"] else "after")
    return folder[:start] + "{split}" + folder[end:] if end > 0 else folder


def _folder_of_inputs(folder: str) -> str | None:
    speaks = has_word(folder, (*IMAGE_WORDS, "input", "original", "raw")) and not has_word(folder, MASK_WORDS)
    return with_split_field(escaped(folder) + "/")[:-1] if speaks else None


def _without_tagged(files: Sequence[File], masks: Sequence[File]) -> list[File]:
    """Where images and masks share a folder, ``a_cell`` beside ``a`` is a mask, unless it has one of ``masks``."""

    def without_tags(stem: str) -> list[str]:
        return [stem[: tag.start()] for tag in re.finditer(rf"{SEPARATOR}(?=\d*[^\W\d_][^/]*$)", stem)]

    stems = {file.stem for file in files}
    have_masks = {stem for mask in masks for stem in without_tags(mask.stem)}
    return [file for file in files if file.stem in have_masks or stems.isdisjoint(without_tags(file.stem))]
