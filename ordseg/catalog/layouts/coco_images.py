"""Finding the images that a COCO file lists."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ordseg.catalog.folder_words import words_of
from ordseg.catalog.layouts.cases import Case
from ordseg.catalog.layouts.patterns import File
from ordseg.catalog.name_splits import split_named_by
from ordseg.errors import OrdsegError
from ordseg.files.formats import OUTLINE_SUFFIX
from ordseg.files.outlines import coco_images, kind_of_outlines
from ordseg.files.pairing import fold_case, split_extension, tails_of


def coco_files(files: Sequence[File]) -> list[File]:
    """Those that hold the outlines of many images."""
    return [file for file in files if file.suffix == OUTLINE_SUFFIX and kind_of_outlines(file.path) == "COCO"]


def coco_entries(coco: File, cases: Sequence[Case]) -> Iterator[tuple[int | None, str, str]]:
    """For each image of the file: its position among ``cases`` if it is there, its id, and its name in the file."""
    by_tail = defaultdict(list)
    for position, case in enumerate(cases):
        for tail in tails_of(case.file.stem):
            by_tail[tail].append(position)
    taken: dict[int, str] = {}
    for image_id, image in coco_images(coco.path).items():
        # Its first folders may be those of another computer.
        stem = split_extension(image.file_name.replace("\\", "/"))[0]
        positions = next((by_tail[tail] for tail in tails_of(stem) if tail in by_tail), [])
        positions = _nearest([each for each in positions if not _is_elsewhere(stem, cases[each])], coco, cases)
        if len(positions) > 1:
            one, other = (cases[each].file.path for each in positions[:2])
            raise OrdsegError(f"{coco.path}: its {image.file_name} may be {one} or {other}; choose with `images`")
        if positions and (first := taken.setdefault(positions[0], image_id)) != image_id:
            raise OrdsegError(f"{coco.path}: its images {first} and {image_id} both are {stem}; list each image once")
        yield (positions[0] if positions else None), image_id, image.file_name


def _is_elsewhere(stem: str, case: Case) -> bool:
    """Whether the image lies in a sub-folder of its own, such as a site's, and the file names another."""
    listed, own = (fold_case(each).split("/")[:-1] for each in (stem, case.name))
    return bool(listed and own) and own[-1] not in listed and not split_named_by(own[-1])


def _nearest(positions: list[int], coco: File, cases: Sequence[Case]) -> list[int]:
    """Of images with one name, a file means those that have most words of its own path, such as its split."""
    if len(positions) <= 1:
        return positions
    words = set(words_of(coco.stem))
    shared = {each: len(words.intersection(words_of(cases[each].file.stem.rpartition("/")[0]))) for each in positions}
    most = max(shared.values())
    return [each for each in positions if shared[each] == most]
