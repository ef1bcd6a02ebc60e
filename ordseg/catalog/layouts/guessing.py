"""Where a data set's images and masks are: as the user says, or else as their names show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from ordseg.catalog.layouts.candidates import Candidate, find_candidates
from ordseg.catalog.layouts.cases import Case, cases_of
from ordseg.catalog.layouts.image_patterns import Places, likely_images, place_in, possible_patterns
from ordseg.catalog.layouts.mask_likeness import could_be_masks
from ordseg.catalog.layouts.owners import Owners
from ordseg.catalog.layouts.patterns import File, Pattern, Where, escaped, files_below, is_pattern
from ordseg.catalog.layouts.truth_choice import choose_truth, several_truths
from ordseg.catalog.name_splits import split_named_by
from ordseg.errors import OrdsegError, short_list
from ordseg.files.formats import OUTLINE_SUFFIX, PICTURE_SUFFIXES
from ordseg.files.outlines import kind_of_outlines
from ordseg.files.pairing import fold_case

_EXAMPLE = '"GT/{case}/{case}_{class}.png"'


@dataclass(frozen=True)
class Layout:
    """The patterns of a data set's files.

    Attributes:
        images: Those of the images.
        masks: Those of the truth.
        files: All that were looked at.
        guessed_masks: Whether the user has left the masks' pattern open.
        passed_over: The stems and extensions of the files that are named after an image, but were not chosen.
    """

    images: list[Pattern]
    masks: list[Pattern]
    files: list[File]
    guessed_masks: bool
    passed_over: frozenset[tuple[str, str]] = frozenset()


@dataclass(frozen=True)
class Place:
    """What ``images`` or ``masks`` says: patterns, a folder, or nothing."""

    patterns: list[Pattern]
    folder: str | None = None

    @classmethod
    def parse(cls, root: Path, where: Where) -> "Place":
        """A folder is kept with a slash after it."""
        if not where:
            return cls([])
        if isinstance(where, str) and not is_pattern(where):
            if not (root / where).is_dir():
                raise OrdsegError(f"{root / where}: no such folder; name a folder, or a pattern such as {_EXAMPLE}")
            return cls([], "" if Path(where) == Path() else f"{Path(where).as_posix()}/")
        texts = [where] if isinstance(where, str) else where
        return cls([Pattern.parse(text if is_pattern(text) else f"{text.rstrip('/')}/{{case}}") for text in texts])

    def folders(self, root: Path) -> list[str]:
        """Those that hold its files. One whose letter case differs on the disk is found from the root."""
        bases = [pattern.base for pattern in self.patterns] or [self.folder or ""]
        return [base if (root / base).is_dir() else "" for base in bases]

    def among(self, files: Sequence[File]) -> list[File]:
        """Its files, which are all of them if it says nothing."""
        if self.patterns:
            return [file for file in files if any(pattern.read(file) is not None for pattern in self.patterns)]
        return [file for file in files if file.stem.startswith(self.folder or "")]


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
    for option, place in (("images", image_place), ("masks", mask_place)):
        if place.patterns and not place.among(files):
            there = f"; the files are named like {files[len(files) // 2].path}" if files else ""
            raise OrdsegError(f"{root}: no file fits `{option}`, {short_list(map(str, place.patterns))}{there}")
    try:
        return _guess_layout(files, image_place, mask_place, class_names)
    except OrdsegError as error:
        raise OrdsegError(f"{root}: {error}") from None


def _guess_layout(files: list[File], images: Place, masks: Place, class_names: Sequence[str]) -> Layout:
    """The patterns that give the most images a mask."""
    if images.patterns and masks.patterns:
        return Layout(images.patterns, masks.patterns, files, guessed_masks=False)
    mask_files = masks.among(files)
    is_apart = bool(masks.patterns) or (masks.folder is not None and masks.folder not in ("", images.folder))
    others = without(files, mask_files) if is_apart else files
    coco = coco_files(mask_files)

    has_images = False
    for image_files, ways in chain(
        _ways_to_see_images(others, images), _ways_to_see_images(files if is_apart else [], images)
    ):
        has_images = True
        rest = without(mask_files, [*image_files, *coco])
        patterns, cases, candidates = best_way(ways, image_files, rest, masks.patterns)
        if masks.patterns and (candidates or coco):
            return Layout(patterns, masks.patterns, files, guessed_masks=False)
        candidates = [each for each in candidates if not (coco or each.kind == OUTLINE_SUFFIX) or could_be_masks(each)]
        if coco and candidates:
            raise several_truths([f'"{each}"' for each in (*named_alone(coco), *(c.pattern for c in candidates))])
        if coco or candidates:
            needed = {position for position, case in enumerate(cases) if not is_for_testing(case)}
            truth = named_alone(coco) or choose_truth(candidates, needed, class_names)
            named = frozenset(file[:2] for each in candidates for file in each.files.values())
            return Layout(patterns, truth, files, guessed_masks=True, passed_over=named)
    missing = "masks that are named after the images" if has_images else "images"
    raise OrdsegError(
        f"found no {missing}; put them in images/ and masks/, or say where they are with `images` and `masks`, "
        f"as folders or as patterns such as {_EXAMPLE} (pictures must be {' '.join(PICTURE_SUFFIXES)})"
    )


def is_for_testing(case: Case) -> bool:
    """Whether an image lies in a test folder, whose truth is often withheld."""
    return case.split == "test" or (
        not case.split and split_named_by(fold_case(case.name.rpartition("/")[0])) == "test"
    )


def without(files: Sequence[File], others: Sequence[File]) -> list[File]:
    """The files that are not among ``others``."""
    taken = {file[:2] for file in others}
    return [file for file in files if file[:2] not in taken]


def _ways_to_see_images(files: list[File], images: Place) -> Iterator[tuple[list[File], Iterator[list[Pattern]]]]:
    """The files that may be the images, each with the patterns that they may follow."""
    inside = images.among(files)
    if images.patterns:
        yield inside, iter([images.patterns])
        return
    guesses: list[Places] | Iterator[Places] = likely_images(inside)
    if images.folder is not None:  # The masks may lie there too, and are then told by their names.
        unmarked = [file for places in likely_images(inside) for each in places.values() for _, file in each]
        guesses = [place_in(images.folder, inside), place_in(images.folder, list(dict.fromkeys(unmarked)))]
    for places in filter(None, guesses):
        yield [file for each in places.values() for _, file in each], possible_patterns(places)


def best_way(
    ways: Iterator[list[Pattern]], image_files: list[File], rest: list[File], mask_patterns: Sequence[Pattern]
) -> tuple[list[Pattern], list[Case], list[Candidate]]:
    """The images' patterns under which the most files have a mask, with those images and the candidates."""
    tried, best, most = [], None, -1
    for patterns in ways:
        if patterns in tried:
            continue
        tried.append(patterns)
        problems: list[str] = []
        cases = cases_of(patterns, image_files, problems)
        candidates = _following(mask_patterns, cases, rest) if mask_patterns else find_candidates(cases, rest)
        with_mask = {position for each in candidates for position in each.files}
        if (count := sum(len(cases[position].channels) for position in with_mask)) > most:
            best, most = (patterns, cases, candidates), count
        if not rest or (with_mask and all(k in with_mask or is_for_testing(case) for k, case in enumerate(cases))):
            break
    assert best
    return best


def _following(patterns: Sequence[Pattern], cases: list[Case], files: list[File]) -> list[Candidate]:
    """The one candidate that the user's patterns make, if it gives any image a mask."""
    images = Owners(cases)
    owned = {owner.positions[0]: file for file in files if (owner := images.of(file, patterns))}
    return [Candidate("", "", owned)] if owned else []


def coco_files(files: Sequence[File]) -> list[File]:
    """Those that hold the outlines of many images."""
    return [file for file in files if file.suffix == OUTLINE_SUFFIX and kind_of_outlines(file.path) == "COCO"]


def named_alone(files: Sequence[File]) -> list[Pattern]:
    """A pattern for each file."""
    return [Pattern(escaped(file.stem), file.suffix) for file in files]
