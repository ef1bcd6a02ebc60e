"""Pairing two lists of files by their names alone."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ordseg.catalog.folder_words import MASK_WORDS, words_of
from ordseg.catalog.layouts.candidates import Candidate
from ordseg.catalog.layouts.cases import cases_of
from ordseg.catalog.layouts.coco_images import coco_files
from ordseg.catalog.layouts.guessing import attempts
from ordseg.catalog.layouts.image_patterns import in_one_folder, possible_patterns
from ordseg.catalog.layouts.mask_likeness import could_be_masks
from ordseg.catalog.layouts.matching import match_masks
from ordseg.catalog.layouts.patterns import File, Pattern, fitting, without
from ordseg.catalog.layouts.truth_choice import choose_truth
from ordseg.files.formats import OUTLINE_SUFFIX
from ordseg.files.pairing import Found, NamedFile


def match(images: Sequence[NamedFile], masks: Sequence[NamedFile]) -> Found:
    """Pair each image with the masks whose stem is its own, perhaps with a word such as ``_mask`` or ``_nucleus``.

    Args:
        images: The stem and the path of each image.
        masks: Likewise for the masks. A note counts those that have no image.

    Returns:
        The pairs, and a problem for each image that has no mask or too many.

    Example:
        >>> from pathlib import Path, PurePosixPath
        >>> found = match([(PurePosixPath("a"), Path("a.jpg"))], [(PurePosixPath("a_mask"), Path("a_mask.png"))])
        >>> found.pairs[0].masks[""].name
        'a_mask.png'
    """
    return match_among(list(map(File.of, images)), list(map(File.of, masks)), "masks have no image and are not used")


def match_among(
    images: list[File],
    masks: list[File],
    when_spare: str,
    patterns: Sequence[Pattern] = (),
    class_names: Sequence[str] | None = None,
) -> Found:
    """:func:`match` for masks among which those of other images are expected.

    Args:
        images: The files that need a mask.
        masks: The files to look among.
        when_spare: What the note about the other masks says.
        patterns: Those of the masks, if the user has given them.
        class_names: If given, a mask's name may add only one of these, a word for mask, or one that all masks have.
    """
    if not images:
        return Found()
    coco = coco_files(masks)
    ways = possible_patterns(in_one_folder("", images), has_channels=False)
    # Any further files are those of other images, so the plainest way that finds a mask at all is right.
    tried = attempts(ways, images, without(masks, coco), patterns)
    first = next(tried)
    best = first if first.owned else next((attempt for attempt in tried if attempt.owned), first)
    if not patterns:
        # The photographs may lie beside the truth.
        candidates = [each for each in best.candidates if could_be_masks([file for _, file in each.files])]
        candidates = candidates or [each for each in best.candidates if each.kind != OUTLINE_SUFFIX and not coco]
        if class_names is not None:
            candidates = _surely_own(candidates, masks, class_names)
        patterns = choose_truth(candidates, coco, set(range(len(best.cases))), class_names or (), are_masks=True)

    problems: list[str] = []
    chosen = fitting(masks, patterns)
    matching = match_masks(cases_of(best.patterns, images, problems), patterns, chosen)
    unused = [str(file.path) for file in without(masks, chosen) if file.suffix != OUTLINE_SUFFIX]
    found = replace(matching, without_image=[]).as_found()
    if spare := matching.without_image + unused:
        found.notes.append(f"{len(spare)} {when_spare}, such as {spare[0]}")
    return replace(found, problems=problems + found.problems)


def _surely_own(candidates: list[Candidate], masks: list[File], class_names: Sequence[str]) -> list[Candidate]:
    """Without those that may be the masks of other images, as ``eye1_left`` is not that of ``eye1``."""
    known = {*MASK_WORDS, *(word for name in class_names for word in words_of(name))}
    known |= set.intersection(*(set(words_of(file.stem)) for file in masks)) if len(masks) > 1 else set()
    plain = {position for each in candidates if each.stem == "{case}" for position in each.by_image}

    def is_own(candidate: Candidate) -> bool:
        words = words_of(re.sub(r"\{\w+\}", " ", candidate.stem))
        is_piece = any(word in known for word in words[:-1]) and words[-1].isdigit()
        return known.issuperset(words[:-1] if is_piece else words) and not (words and candidate.by_image.keys() & plain)

    return list(filter(is_own, candidates))
