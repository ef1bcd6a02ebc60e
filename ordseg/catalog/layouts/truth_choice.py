"""Choosing the truth among the candidates. Where that would be a guess, it is an error that names them."""

import re
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix

from ordseg.catalog.folder_words import BOUNDARY, MASK_WORDS, SEPARATOR, words_of
from ordseg.catalog.layouts.candidates import Candidate
from ordseg.catalog.layouts.mask_likeness import are_one_class_each, could_be_masks, outline_one_thing
from ordseg.catalog.layouts.patterns import Pattern
from ordseg.errors import OrdsegError, short_list
from ordseg.files.pairing import fold_case

_NO_CLASS_WORDS = (
    *("manual", "expert", "rater", "grader", "observer", "annotator", "reader", "doctor", "st", "nd", "rd", "th"),
    *("fov", "roi", "old", "new", "copy", "corrected", "v"),
)
_NUMBERED_CLASSES = ("class", "category", "layer")
_PIECE_NUMBER = re.compile(rf"(?<={SEPARATOR})\d+$")
_OBJECTS_OF_VOC = "segmentationobject/"
_MOST_PATTERNS = 5


def choose_truth(candidates: Sequence[Candidate], needed: set[int], class_names: Sequence[str]) -> list[Pattern]:
    """The patterns of the truth.

    Args:
        candidates: The commonest first.
        needed: The positions of the images that must have a mask.
        class_names: Those that the user has declared.
    """
    if len(candidates) > 1:
        candidates = _plausible(candidates, needed)
    if len(candidates) == 1:
        return [candidates[0].pattern]
    stems = [candidate.stem for candidate in candidates]
    files = [file for candidate in candidates for file in candidate.files.values()]
    overlap = _overlap(candidates)
    whole_stems = [_PIECE_NUMBER.sub("*", stem) for stem in stems]

    for each in (stems, whole_stems):
        if declared := _with_declared_classes(each, class_names):
            return [Pattern.of_files(declared, files)]
    start, tags, end = _cut_around_tags(whole_stems if len(set(whole_stems)) > 1 else stems)
    per_class = _pattern_per_class(start, tags, end)
    if not overlap and (len(files) < 1.5 * len(candidates) or not _are_own_words(tags)):
        if len(candidates) <= _MOST_PATTERNS or any(re.search("[/{]", tag) for tag in tags):
            return [candidate.pattern for candidate in candidates]
        return [Pattern.of_files(f"{start}*{end}", files)]  # Each mask has a word of its own.

    if all(len(tag) == 1 or tag.isdigit() for tag in tags):  # What they number is said before them, if at all.
        tags = [f"{word}{tag}" if (word := "".join(words_of(start)[-1:])) in _NUMBERED_CLASSES else "" for tag in tags]
    could_be_classes = per_class is not None and are_one_class_each(candidates)
    if per_class and could_be_classes:
        are_top_folders = per_class.startswith("{class}/")  # Such a folder may just as well outline the field of view.
        if overlap and not are_top_folders and _are_class_words(tags) and not outline_one_thing(candidates):
            return [Pattern.of_files(per_class, files)]
        if not overlap and _are_class_words(tags) and all("/" not in tag for tag in tags) and len(set(tags)) > 2:
            return [Pattern.of_files(per_class, files)]
    choices = ["Choose one with `masks`"]
    if per_class and could_be_classes:
        choices.append(f'if each is a class, set it to "{Pattern.of_files(per_class, files)}"')
    if all(re.fullmatch(rf"{SEPARATOR}*[\d*]*", tag) for tag in tags):
        choices.append(f'if they are pieces of one class, set it to "{Pattern.of_files(f"{start}*{end}", files)}"')
    if not overlap:
        choices.append("if each is the truth of its own images, list them all there")
    raise several_truths([f'"{each.pattern}" ({len(each.files)} files)' for each in candidates], choices)


def several_truths(described: Sequence[str], choices: Sequence[str] = ("Choose one with `masks`",)) -> OrdsegError:
    """The error that has the user choose."""
    listed = ", ".join(described) if len(described) <= 2 * _MOST_PATTERNS else short_list(described)
    return OrdsegError(f"more than one kind of file could be the truth: {listed}. {'; '.join(choices)}")


def _plausible(candidates: Sequence[Candidate], needed: set[int]) -> Sequence[Candidate]:
    """Without pictures, predictions, VOC's object numbers, and a further folder for a few of the images."""
    whole = [each for each in candidates if each.files.keys() >= needed]
    for is_plausible in (
        lambda each: _OBJECTS_OF_VOC not in each.stem.casefold(),
        could_be_masks,
    ):
        candidates = list(filter(is_plausible, candidates)) or candidates
    bases = {each.pattern.base for each in whole if each in candidates}
    return [
        each
        for each in candidates
        if not bases
        or 2 * len(each.files.keys() & needed) >= len(needed)
        or any(each.pattern.base.partition("/")[0] == base.partition("/")[0] for base in bases)
    ]


def _overlap(candidates: Sequence[Candidate]) -> bool:
    """Whether any image has files of several candidates."""
    return max(Counter(position for each in candidates for position in each.files).values()) > 1


def _with_declared_classes(stems: Sequence[str], class_names: Sequence[str]) -> str | None:
    """The one pattern that all follow, if they differ only in the names of declared classes."""
    names = "|".join(re.escape(name) for name in sorted(class_names, key=len, reverse=True))
    alone = rf"(?<![^\W_])(?<!\{{)(?:{names})(?-i:(?![a-z0-9]))"
    patterns = {re.sub(alone, "{class}", stem, flags=re.IGNORECASE) for stem in stems} if names else set()
    pattern = min(patterns, default="")
    return pattern if len(set(map(fold_case, patterns))) == 1 and "{class}" in pattern else None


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
    is_sound = all(names) and len(middles) == 1 and not any("{" in name or "*" in name for name in names)
    return start + middles.pop() + end if is_sound else None


def _are_own_words(tags: Sequence[str]) -> bool:
    """Whether each tag says more than that a file is a mask."""
    return all(set(words_of(re.sub(r"\{\w+\}", "", tag))) - set(MASK_WORDS) for tag in tags)


def _are_class_words(tags: Sequence[str]) -> bool:
    return _are_own_words(tags) and all(set(words_of(tag)).isdisjoint(_NO_CLASS_WORDS) for tag in tags)
