"""Finding the stack that training masks have, if they have one."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ordseg.rules.columns import ClassSequence, Columns
from ordseg.rules.rule_set import MAX_LEVELS
from ordseg.rules.stack_measures import LEAST_SHARE, FoundStack, measure_stack
from ordseg.rules.stacked_axes import stacked_axes
from ordseg.sample import Labels
from ordseg.scores import Counts

_FLATNESS = 1.5  # Layers have this many more borders across their columns than between them.
_DISPLACED_SHARE = 0.05  # of a class's columns, in which it takes the place of a layer
_FURTHER_LEVEL_GAIN = 0.025  # of the columns, which fit only with one more level at an end


def axis_across_layers(contacts: Counts) -> int:
    """The axis that the columns of a stack would run along, by ``[axis, a, b]`` contacts, counted from the last."""
    borders, one_way = contacts.sum(axis=(1, 2)), np.array(stacked_axes(contacts))
    return int(np.argmax(borders * one_way if one_way.any() else borders)) - len(borders)


def has_flat_borders(contacts: Counts) -> bool:
    """Whether the borders between the classes mostly face one way, as those of layers do."""
    borders, axis = contacts.sum(axis=(1, 2)), axis_across_layers(contacts)
    return bool(borders[axis] > _FLATNESS * np.delete(borders, axis).min())


def find_stack(masks: Sequence[Labels], contacts: Counts, free: tuple[int, ...] | None = None) -> FoundStack | None:
    """The stack of some masks, whose ``[axis, a, b]`` contacts are known. ``free`` classes may have been declared."""
    axis = axis_across_layers(contacts)
    seen_columns = Columns.of(masks, axis)
    levels, found_free = _find_levels(seen_columns, contacts.shape[1], free or ())
    if not 2 <= len(levels) <= MAX_LEVELS or (free is not None and set(found_free) != set(free)):
        return None
    # Lines through a nested shape also pass its classes in order, out and back. But many miss it, or its inner classes.
    visible = seen_columns.visible(found_free)
    if stacked_axes(contacts)[axis]:
        spans_the_image = sum(count for sequence, count in visible.items() if len(sequence) > 1) > visible.total() / 2
    else:
        spans_the_image = visible[levels] >= LEAST_SHARE * visible.total()
    if spans_the_image and seen_columns.share_in_order(levels, found_free) >= LEAST_SHARE:
        return measure_stack(masks, tuple(levels), found_free, axis)
    return None


def _find_levels(
    seen_columns: Columns, num_classes: int, declared_free: tuple[int, ...]
) -> tuple[ClassSequence, tuple[int, ...]]:
    """Start from the commonest sequence. Each other class is a further layer if it has one place, and else is free."""
    visible = seen_columns.visible(declared_free)
    levels = max(visible, key=lambda sequence: (len(sequence) > 1, visible[sequence]))
    unplaced = set(range(num_classes)) - set(levels)
    columns_with = {label: sum(n for sequence, n in visible.items() if label in sequence) for label in unplaced}
    for label in sorted(filter(columns_with.get, unplaced), key=lambda label: -columns_with[label]):
        options = [levels[:place] + bytes([label]) + levels[place:] for place in range(len(levels) + 1)]
        shares = [seen_columns.share_in_order(option, unplaced - {label}, holding=label) for option in options]
        place = int(np.argmax(shares))
        beside = levels[max(place - 1, 0) : place + 1]
        if shares[place] >= LEAST_SHARE and not _displaces(label, beside, visible):
            levels, unplaced = options[place], unplaced - {label}

    # The class beyond the last layer may be one from further up, and be in view in a minority of the columns.
    ends = [bytes([label]) for label in set(levels)]
    longer = [levels + end for end in ends if end != levels[-1:]] + [end + levels for end in ends if end != levels[:1]]
    best = max(longer, key=lambda option: seen_columns.share_in_order(option, unplaced), default=levels)
    if (
        seen_columns.share_in_order(best, unplaced) - seen_columns.share_in_order(levels, unplaced)
        > _FURTHER_LEVEL_GAIN
    ):
        levels = best
    return levels, tuple(sorted(unplaced))


def _displaces(label: int, layers: ClassSequence, counts: Counter[ClassSequence]) -> bool:
    """Whether the layers are missing more often where a class is than elsewhere. Then it is a lesion, or a disc."""
    columns = np.zeros((2, 2))  # [whether it holds the class, whether it lacks one of the layers]
    for sequence, count in counts.items():
        columns[int(label in sequence), int(not set(layers) <= set(sequence))] += count
    elsewhere, with_it = columns[:, 1] / columns.sum(axis=1).clip(min=1)
    return bool(with_it - elsewhere > _DISPLACED_SHARE)
