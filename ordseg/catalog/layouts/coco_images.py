"""Finding the images that a COCO file lists."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ordseg.catalog.folder_words import words_of
from ordseg.catalog.layouts.cases import Case
from ordseg.catalog.layouts.patterns import File
from ordseg.errors import OrdsegError
from ordseg.files.outlines import coco_images
from ordseg.files.pairing import fold_case, split_extension


def coco_entries(coco: File, cases: Sequence[Case]) -> Iterator[tuple[int | None, str, str]]:
    """For each image of the file: its position among ``cases`` if it is there, its id, and its name in the file."""
    by_name = defaultdict(list)
    for position, case in enumerate(cases):
        by_name[fold_case(case.file.stem.rpartition("/")[2])].append(position)
    taken: dict[int, str] = {}
    for image_id, image in coco_images(coco.path).items():
        folders, _, name = split_extension(image.file_name.replace("\\", "/"))[0].rpartition("/")
        positions = by_name.get(fold_case(name), [])
        if len(positions) > 1:
            # Of images with one name, it means that whose folders it names, or in whose split it lies.
            hints = {*words_of(folders), *words_of(coco.stem)}
            fits = {each: len(hints.intersection(words_of(cases[each].file.stem))) for each in positions}
            positions = [each for each in positions if fits[each] == max(fits.values())]
        if len(positions) > 1:
            one, other = (cases[each].file.path for each in positions[:2])
            raise OrdsegError(f"{coco.path}: its {image.file_name} may be {one} or {other}; choose with `images`")
        if positions and (first := taken.setdefault(positions[0], image_id)) != image_id:
            raise OrdsegError(f"{coco.path}: its images {first} and {image_id} both are {name}; list each image once")
        yield (positions[0] if positions else None), image_id, image.file_name
