"""Where a data set's images and masks are: as the user says, or else as their names show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ordseg.catalog.layouts.candidates import Candidate, find_candidates
from ordseg.catalog.layouts.cases import Case, cases_of
from ordseg.catalog.layouts.coco_images import coco_files
from ordseg.catalog.layouts.image_patterns import ImagesByFolder, in_one_folder, likely_images, possible_patterns
from ordseg.catalog.layouts.owners import Owners
from ordseg.catalog.layouts.patterns import File, Pattern, Where, files_below, without
from ordseg.catalog.layouts.places import CHANNELS, EXAMPLE, Place
from ordseg.catalog.layouts.truth_choice import choose_truth
from ordseg.errors import OrdsegError, naming, short_list
from ordseg.files.formats import PICTURE_SUFFIXES


@dataclass(frozen=True)
class Layout:
    """The patterns of a data set's files.

    Attributes:
        images: Those of the images.
        masks: Those of the truth.
        files: All that were looked at.
        unexplained: Where the truth was guessed, the files among which it was sought that are named after no image.
        is_guessed: Whether the truth was guessed.
    """

    images: list[Pattern]
    masks: list[Pattern]
    files: list[File]
    unexplained: Sequence[File] = ()
    is_guessed: bool = False


class Attempt(NamedTuple):
    """One way to describe the images, and what it makes of the other files.

    Attributes:
        patterns: Of the images.
        cases: The images.
        candidates: The ways in which other files are named after them, unless the user has given the masks' patterns.
        owned: The files that are named after an image.
    """

    patterns: list[Pattern]
    cases: list[Case]
    candidates: list[Candidate]
    owned: list[File]


def find_layout(root: Path, images: Where = None, masks: Where = None, class_names: Sequence[str] = ()) -> Layout:
    """Complete what the user has said about the files below ``root``.

    Args:
        root: The data set's folder.
        images: The images' folder or patterns, if the user has given them.
        masks: Likewise for the masks.
        class_names: Those that the user has declared. In a file's name, they stand for its class.
    """
    image_place, mask_place = Place.parse(root, images), Place.parse(root, masks)
    files = files_below(root, image_place.folders(root) + mask_place.folders(root))
    with naming(root, unless_named=[root]):
        for option, place in (("images", image_place), ("masks", mask_place)):
            if place.patterns and not any(place.among([file]) for file in files):
                there = f"; the files are named like {files[len(files) // 2].stem}" if files else ""
                raise OrdsegError(f"no file fits `{option}`, {short_list(map(str, place.patterns))}{there}")
        if image_place.patterns and mask_place.patterns:
            return Layout(image_place.patterns, mask_place.patterns, files)
        return _guess_layout(files, image_place, mask_place, class_names)


def attempts(
    ways: Iterable[list[Pattern]], images: list[File], others: list[File], mask_patterns: Sequence[Pattern]
) -> Iterator[Attempt]:
    """Try the ways to describe the images in turn, until one accounts for all the other files."""
    for patterns in map(list, dict.fromkeys(map(tuple, ways))):
        cases = cases_of(patterns, images, problems=[])
        if mask_patterns:
            owners = Owners(cases)
            attempt = Attempt(patterns, cases, [], [file for file in others if owners.of(file, mask_patterns)])
        else:
            candidates = find_candidates(cases, others)
            attempt = Attempt(patterns, cases, candidates, [file for each in candidates for _, file in each.files])
        yield attempt
        if len(attempt.owned) == len(others):
            return


def _guess_layout(files: list[File], images: Place, masks: Place, class_names: Sequence[str]) -> Layout:
    mask_files = masks.among(files)
    coco = coco_files(mask_files)
    # The masks' place may well hold the images too, so those are sought there last.
    elsewhere = without(files, mask_files)
    guesses = chain(_ways_to_see_images(elsewhere, images), _ways_to_see_images(files, images))

    has_images = False
    for image_files, ways in guesses:
        has_images = True
        others = without(mask_files, [*image_files, *coco])
        best = max(attempts(ways, image_files, others, masks.patterns), key=lambda attempt: len(attempt.owned))
        if masks.patterns and (best.owned or coco):
            return Layout(best.patterns, masks.patterns, files)
        needed = {position for position, case in enumerate(best.cases) if not case.is_for_testing}
        if truth := choose_truth(best.candidates, coco, needed, class_names, are_masks=masks.folder is not None):
            return Layout(best.patterns, truth, files, without(others, best.owned), is_guessed=True)
    missing = "masks that are named after the images" if has_images else "images"
    raise OrdsegError(
        f"found no {missing}; put them in images/ and masks/, or say where they are with `images` and `masks`, "
        f"as folders or as patterns such as {EXAMPLE} or {CHANNELS} (pictures must be {' '.join(PICTURE_SUFFIXES)})"
    )


def _ways_to_see_images(files: list[File], images: Place) -> Iterator[tuple[list[File], Iterable[list[Pattern]]]]:
    """The files that may be the images, each with the patterns that they may follow."""
    inside = images.among(files)
    if images.patterns:
        yield from [(inside, [images.patterns])] if inside else []
        return
    guesses: Iterable[ImagesByFolder] = likely_images(inside)
    if (folder := images.folder) is not None:  # The masks may lie there too, and are then told by their names.
        guesses = chain([in_one_folder(folder, inside)], (in_one_folder(folder, _files_of(each)) for each in guesses))
    for guess in filter(None, guesses):
        yield _files_of(guess), possible_patterns(guess)


def _files_of(images: ImagesByFolder) -> list[File]:
    return [file for in_folder in images.values() for _, file in in_folder]
