"""A layout's pairs of image and truth, with every other file accounted for."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ordseg.catalog.folder_words import SEPARATOR
from ordseg.catalog.layouts.cases import Case, cases_of
from ordseg.catalog.layouts.guessing import Layout
from ordseg.catalog.layouts.mask_likeness import could_be_masks
from ordseg.catalog.layouts.matching import Matching, match_masks
from ordseg.catalog.layouts.patterns import ANY_PICTURE, CASE, File, Pattern, as_written, fitting, without
from ordseg.errors import OrdsegError, short_list
from ordseg.files.ownership import is_prediction
from ordseg.files.pairing import fold_case

_MOST_SLIPS = 5


def pairs_of(layout: Layout) -> Matching:
    """The pairs, and the images and masks that are alone without a good reason."""
    problems: list[str] = []
    images, masks = fitting(layout.files, layout.images), fitting(layout.files, layout.masks)
    fit_both = len(without(images, masks)) < len(images)
    if min(each.fixed_letters for each in layout.images) > max(each.fixed_letters for each in layout.masks):
        masks = without(masks, images)
    else:
        images = without(images, masks)
    matching = match_masks(cases_of(layout.images, images, problems), layout.masks, masks)

    unused = [file for file in without(layout.files, [*masks, *images]) if file.kind == ANY_PICTURE]
    strays, doubts = _maybe_truth(without(layout.unexplained, masks), masks, images)
    with_truth = {_top_folder(pair.name) for pair in matching.pairs}
    own_names = {pair.image.stem for pair in matching.pairs}
    named_like_truth = _cases_named_like(layout.masks, unused)

    def is_no_image(case: Case) -> bool:
        """A pattern that fits the masks too also fits those that were not chosen."""
        name = case.file.path.stem
        extends_a_name = any(name[: tag.start()] in own_names for tag in re.finditer(SEPARATOR, name))
        return is_prediction(case.file.path) or (fit_both and extends_a_name and could_be_masks([case.file]))

    def is_withheld(case: Case) -> bool:
        has_truth_elsewhere = fold_case(case.fields.get(CASE, "").rpartition("/")[2]) in named_like_truth
        return case.is_for_testing and _top_folder(case.name) not in with_truth and not has_truth_elsewhere

    no_images, lone = _sort_out(matching.without_mask, is_no_image)
    withheld, lone = _sort_out(lone, is_withheld)
    _check_guess(layout, lone, len(matching.pairs))
    passed_over = {
        "held-out images have no truth and are passed over": withheld,
        "pictures are neither images nor their truth, and are not used": without(unused, strays) + no_images,
    }
    notes = [f"{len(files)} {why}: {_examples(files)}" for why, files in passed_over.items() if files]
    return replace(
        matching,
        without_mask=lone,
        without_image=matching.without_image + [str(file.path) for file in strays],
        problems=problems + doubts + matching.problems,
        notes=matching.notes + notes,
    )


def _check_guess(layout: Layout, lone: Sequence[Case], paired: int) -> None:
    """Where very many images have no mask, the guess is likelier to be wrong than the files."""
    if layout.is_guessed and len(lone) > max(_MOST_SLIPS, paired / 2):
        guess = f"{as_written(layout.images[:3])} for the images and {as_written(layout.masks[:3])} for their truth"
        raise OrdsegError(
            f"the names suggest {guess}, but then {len(lone)} images have no mask, such as {lone[0].file.path}. "
            "Say where the files are with `images` and `masks`"
        )


def _maybe_truth(unexplained: list[File], masks: list[File], images: list[File]) -> tuple[list[File], list[str]]:
    """Of the files that are named after no image: those in the masks' own folders, and doubts about other folders."""
    by_folder: dict[Path, list[File]] = defaultdict(list)
    for file in unexplained:
        if file.kind == ANY_PICTURE:
            by_folder[file.path.parent].append(file)
    if not by_folder:
        return [], []
    of_masks = {file.path.parent for file in masks} - {file.path.parent for file in images}
    strays = [file for folder in sorted(of_masks) for file in by_folder.pop(folder, ())]
    doubts = [
        f"{folder}: its {len(files)} files could be the truth too, though their names fit no image; choose with `masks`"
        for folder, files in by_folder.items()
        if len(files) > 1 and 2 * len(files) >= len(images) and could_be_masks(files)
    ]
    return strays, doubts


def _cases_named_like(patterns: Sequence[Pattern], files: Sequence[File]) -> set[str]:
    """The cases of the files whose own names fit the masks' patterns, in whatever folder, and add a word."""
    names = [Pattern(pattern.stem.rpartition("/")[2], pattern.suffix) for pattern in patterns]
    files = [file._replace(stem=file.stem.rpartition("/")[2]) for file in files]
    readings = (name.read(file) for name in names if name.fixed_letters for file in files)
    return {fold_case(fields[CASE]) for fields in readings if fields and CASE in fields}


def _sort_out(cases: list[Case], is_no_fault: Callable[[Case], bool]) -> tuple[list[File], list[Case]]:
    """The first files of the images that need no mask, and the other images."""
    verdicts = [(case, is_no_fault(case)) for case in cases]
    return [case.file for case, verdict in verdicts if verdict], [case for case, verdict in verdicts if not verdict]


def _top_folder(name: str) -> str:
    return name.partition("/")[0].casefold() if "/" in name else ""


def _examples(files: Sequence[File]) -> str:
    """One file of each folder."""
    examples: dict[Path, str] = {file.path.parent: file.name for file in reversed(files)}
    return f"such as {short_list(sorted(examples.values()))}"
