"""A layout's pairs of image and truth, with every other file accounted for."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ordseg.catalog.layouts.cases import Case, cases_of
from ordseg.catalog.layouts.guessing import Layout, Place, is_for_testing, without
from ordseg.catalog.layouts.mask_likeness import looks_like_a_mask
from ordseg.catalog.layouts.matching import Matching, match_masks
from ordseg.catalog.layouts.patterns import ANY_PICTURE, File
from ordseg.errors import short_list
from ordseg.files.ownership import is_prediction
from ordseg.files.pairing import Found


def pairs_of(layout: Layout) -> tuple[Found, Matching]:
    """The pairs, and the matching, whose lone images and masks are still to be reported."""
    problems: list[str] = []
    masks, pictures = (Place(patterns).among(layout.files) for patterns in (layout.masks, layout.images))
    images_win = min(each.fixed_letters for each in layout.images) > max(each.fixed_letters for each in layout.masks)
    images, masks = (pictures, without(masks, pictures)) if images_win else (without(pictures, masks), masks)
    matching = match_masks(cases_of(layout.images, images, problems), layout.masks, masks)
    notes = list(matching.notes)

    unused = [file for file in without(layout.files, [*masks, *images]) if file.kind == ANY_PICTURE]
    if layout.guessed_masks:  # In the masks' own folder, one with a name like no other is still a mask.
        folders = {file.path.parent for file in masks} - {file.path.parent for file in images}
        strays = [file for file in unused if file.path.parent in folders and file[:2] not in layout.passed_over]
        matching.without_image += [str(file.path) for file in strays]
        unused = without(unused, strays)
    if len(images) < len(pictures):  # The images' pattern fits masks too, and so also those that were not chosen.
        unused += _take_out(matching, lambda case: looks_like_a_mask(case.file))
    unused += _take_out(matching, lambda case: is_prediction(case.file.path))

    with_truth = {_folder_of(pair.name) for pair in matching.pairs}
    if withheld := _take_out(matching, lambda case: is_for_testing(case) and _folder_of(case.name) not in with_truth):
        notes.append(f"{len(withheld)} test images have no truth and are passed over: {_folders(withheld)}")
    if unused:
        notes.append(f"{len(unused)} pictures are neither images nor their truth, and are not used: {_folders(unused)}")
    return Found(matching.pairs, problems + matching.problems, notes), matching


def _take_out(matching: Matching, is_no_fault: Callable[[Case], bool]) -> list[File]:
    """Remove some of the images without a mask, and give their first files."""
    verdicts = [(case, is_no_fault(case)) for case in matching.without_mask]
    matching.without_mask = [case for case, verdict in verdicts if not verdict]
    return [case.file for case, verdict in verdicts if verdict]


def _folder_of(name: str) -> str:
    return name.partition("/")[0].casefold() if "/" in name else ""


def _folders(files: Sequence[File]) -> str:
    """One file of each folder."""
    examples: dict[Path, str] = {file.path.parent: file.stem + file.suffix for file in reversed(files)}
    return f"such as {short_list(sorted(examples.values()))}"
