"""Choosing the truth among the candidates. Where that would be a guess, it is an error that names them."""

import re
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix

from ordseg.catalog.folder_words import BOUNDARY, MASK_WORDS, SEPARATOR, has_word, words_of
from ordseg.catalog.layouts.candidates import Candidate
from ordseg.catalog.layouts.mask_likeness import could_be_masks, is_field_of_view, is_one_class, outline_one_thing
from ordseg.catalog.layouts.patterns import File, Pattern, escaped
from ordseg.errors import OrdsegError, short_list
from ordseg.files.formats import OUTLINE_SUFFIX
from ordseg.files.pairing import fold_case

_ANNOTATOR_WORDS = ("manual", "expert", "rater", "grader", "observer", "annotator", "reader", "st", "nd", "rd", "th")
_NUMBERED_CLASSES = ("class", "category", "layer")
_PIECE_NUMBER = re.compile(rf"(?<={SEPARATOR})\d+$")
_OBJECTS_OF_VOC = "segmentationobject/"
_MOST_PATTERNS = 5
_CHOOSE = "Choose one with `masks`"


def choose_truth(
    candidates: Sequence[Candidate], coco: Sequence[File], needed: set[int], class_names: Sequence[str], are_masks: bool
) -> list[Pattern]:
    """The patterns of the truth, or none if there is no candidate.

    Args:
        candidates: The commonest first.
        coco: The COCO files, which are named after no image.
        needed: The positions of the images that must have a mask.
        class_names: Those that the user has declared.
        are_masks: Whether the user has said that the truth is among these files.
    """
    pictures = [each for each in candidates if each.kind != OUTLINE_SUFFIX]
    said_to_be = [each for each in pictures if (are_masks or has_word(each.stem, MASK_WORDS)) and not coco]
    if len(candidates) > 1 or not said_to_be:
        candidates = _plausible(candidates, needed) or said_to_be
    in_coco = [Pattern(escaped(file.stem), file.suffix) for file in coco]
    if in_coco and candidates:
        raise _several_truths([f'"{each}"' for each in (*in_coco, *(each.pattern for each in candidates))], [_CHOOSE])
    if len(candidates) <= 1:
        return in_coco or [each.pattern for each in candidates]
    return _of_declared_classes(candidates, class_names) or _by_their_tags(candidates)


def _plausible(candidates: Sequence[Candidate], needed: set[int]) -> list[Candidate]:
    """Without photographs, predictions, VOC's object numbers, and another legend for a few of the images."""
    candidates = [each for each in candidates if _OBJECTS_OF_VOC not in each.stem.casefold()]
    candidates = [each for each in candidates if could_be_masks([file for _, file in each.files])]
    whole = [each for each in candidates if each.by_image.keys() >= needed and not is_field_of_view(each)]
    folders, have_truth = set(map(_top_folder, whole)), {position for each in whole for position in each.by_image}

    def is_sample(candidate: Candidate) -> bool:
        images = candidate.by_image.keys()
        is_few = images <= have_truth and 2 * len(images & needed) < len(needed)
        return is_few and _top_folder(candidate) not in folders and not is_one_class(candidate)

    return [each for each in candidates if not is_sample(each)]


def _top_folder(candidate: Candidate) -> str:
    return Pattern(candidate.stem).base.partition("/")[0]


def _of_declared_classes(candidates: Sequence[Candidate], class_names: Sequence[str]) -> list[Pattern]:
    """The patterns, if each candidate has a declared class in its name."""
    names = "|".join(re.escape(name) for name in sorted(class_names, key=len, reverse=True))
    alone = re.compile(rf"(?<![^\W_])(?<!\{{)(?:{names})(?-i:(?![a-z0-9]))", re.IGNORECASE)
    if not names or not all(alone.search(each.stem) for each in candidates):
        return []
    stems = [alone.sub("{class}", each.stem) for each in candidates]
    if len(set(stems)) > 1 and not outline_one_thing(candidates):
        stems = [_PIECE_NUMBER.sub("*", stem) for stem in stems]
    files = [file for each in candidates for _, file in each.files]
    return [Pattern.of_files(stem, files) for stem in {fold_case(stem): stem for stem in stems}.values()]


def _by_their_tags(candidates: Sequence[Candidate]) -> list[Pattern]:
    """Several candidates are either ways to name the one mask of each image, or classes, or in doubt."""
    files = [file for each in candidates for _, file in each.files]
    without_pieces = [_PIECE_NUMBER.sub("*", each.stem) for each in candidates]
    start, tags, end = _cut_around_tags(
        without_pieces if len(set(without_pieces)) > 1 else [c.stem for c in candidates]
    )
    any_tag = Pattern.of_files(f"{start}*{end}", files)

    share_images = max(Counter(position for each in candidates for position in each.by_image).values()) > 1
    tags_recur = len(files) >= 1.5 * len(candidates)
    if not tags_recur and len(candidates) > _MOST_PATTERNS and not any(re.search("[/{]", tag) for tag in tags):
        return [any_tag]  # Each mask, or each piece of one, has a word of its own.
    if not share_images and not (tags_recur and all(map(_says_more_than_mask, tags))):
        return [each.pattern for each in candidates]

    choices = [_CHOOSE]
    if all(map(is_one_class, candidates)):
        if per_class := _pattern_per_class(start, tags, end):
            if share_images and _are_surely_classes(candidates, start, tags):
                return [Pattern.of_files(per_class, files)]
            choices.append(f'if each is a class, set it to "{Pattern.of_files(per_class, files)}"')
        if len(set(tags)) > 1 and all(re.fullmatch(rf"{SEPARATOR}*[\d*]*", tag) for tag in tags):
            choices.append(f'if they are pieces of one class, set it to "{any_tag}"')
    if not share_images:
        choices.append("if each is the truth of its own images, list them all there")
    raise _several_truths([f'"{each.pattern}" ({len(each.files)} files)' for each in candidates], choices)


def _are_surely_classes(candidates: Sequence[Candidate], start: str, tags: Sequence[str]) -> bool:
    if all(len(tag) == 1 or tag.isdigit() for tag in tags):  # What they number is said before them, if at all.
        are_class_words = not set(words_of(start)[-1:]).isdisjoint(_NUMBERED_CLASSES)
    else:
        are_class_words = all(_says_more_than_mask(tag) and not has_word(tag, _ANNOTATOR_WORDS) for tag in tags)
    # Folders that lie beside the images' may hold anything.
    return (
        bool(start)
        and are_class_words
        and not (outline_one_thing(candidates) or any(map(is_field_of_view, candidates)))
    )


def _says_more_than_mask(tag: str) -> bool:
    return bool(set(words_of(re.sub(r"\{\w+\}", "", tag))) - set(MASK_WORDS))


def _several_truths(described: Sequence[str], choices: Sequence[str]) -> OrdsegError:
    listed = ", ".join(described) if len(described) <= 2 * _MOST_PATTERNS else short_list(described)
    return OrdsegError(f"more than one kind of file could be the truth: {listed}. {'; '.join(choices)}")


def _cut_around_tags(stems: Sequence[str]) -> tuple[str, list[str], str]:
    """The whole words that all begin with, what differs in each, and the whole words that all end with."""
    folded = [stem.lower() for stem in stems]
    cuts = [_cuts_in(stem) for stem in stems]
    start = max(cut for cut in set.intersection(*cuts) if cut <= len(commonprefix(folded)))
    room = min(len(commonprefix([stem[::-1] for stem in folded])), min(map(len, stems)) - start)
    from_end = set.intersection(*({len(stem) - cut for cut in own} for stem, own in zip(stems, cuts, strict=True)))
    end = max(cut for cut in from_end if cut <= room)
    return stems[0][:start], [stem[start : len(stem) - end] for stem in stems], stems[0][len(stems[0]) - end :]


def _cuts_in(stem: str) -> set[int]:
    fields = [range(field.start() + 1, field.end()) for field in re.finditer(r"\{\w+\}", stem)]
    return {cut.start() for cut in BOUNDARY.finditer(stem)}.difference(*fields)


def _pattern_per_class(start: str, tags: Sequence[str], end: str) -> str | None:
    """The pattern in which the tags are classes. A class's name may come twice, as in ``cell/a_cell``."""
    names = [tag.partition("/")[0] for tag in tags]
    middles = {tag.replace(name, "{class}") for tag, name in zip(tags, names, strict=True) if name}
    is_sound = len(middles) == 1 and all(name[:1].isalnum() and not re.search("[{*]", name) for name in names)
    return start + middles.pop() + end if is_sound else None
