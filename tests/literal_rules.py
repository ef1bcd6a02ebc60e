"""The rules as the docs word them, pixel by pixel. Nothing here shares code with the decoder."""

import re
from itertools import accumulate, combinations, combinations_with_replacement, product

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def neighbours(array, axis):
    lines = np.moveaxis(array, axis, -1)
    return lines[..., :-1], lines[..., 1:]


def has_forbidden_contact(labels, rules):
    return any(
        ((one == a) & (other == b) | (one == b) & (other == a)).any()
        for axis in range(-labels.ndim, 0)
        for one, other in [neighbours(labels, axis)]
        for a, b in rules.contacts[axis]
        if not {a, b} & set(rules.free) and not (rules.stack and meet_in_a_column(a, b, rules.stack))
    )


def meet_in_a_column(a, b, stack):
    places = combinations(range(len(stack.levels)), 2)
    return any(
        {stack.levels[i], stack.levels[j]} == {a, b} and set(range(i + 1, j)) <= set(stack.may_vanish)
        for i, j in places
    )


def count_pieces(region, bridges=False):
    inside = region | bridges
    index = np.arange(inside.size).reshape(inside.shape)
    links = np.hstack(
        [np.array(neighbours(index, axis))[:, np.all(neighbours(inside, axis), axis=0)] for axis in range(inside.ndim)]
    )
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(inside.size,) * 2)
    return len(set(connected_components(graph, directed=False)[1][region.ravel()]))


def columns_are_stacked(labels, stack, free=()):
    def letters(classes):
        return "".join(chr(0x100 + label) for label in classes)

    pattern = "".join(
        f"[{letters([label, *free])}]{'*' if place in stack.may_vanish else '+'}"
        for place, label in enumerate(stack.levels)
    )
    columns = np.moveaxis(labels, stack.axis, -1).reshape(-1, labels.shape[stack.axis])
    return all(re.fullmatch(pattern, letters(column)) for column in columns.tolist())


def steps_are_small(levels, stack):
    """For a grid of places in the stack, not of classes."""
    ends = [(levels <= place).sum(axis=stack.axis, keepdims=True) for place in range(len(stack.levels) - 1)]
    return all(
        np.abs(np.diff(end, axis=axis)).max(initial=0) <= np.broadcast_to(stack.max_steps[axis], len(ends))[surface]
        for surface, end in enumerate(ends)
        for axis in range(-levels.ndim, 0)
        if stack.max_steps[axis] is not None
    )


def levels_of(labels, stack):
    """Each pixel's place in the stack. None where the classes do not tell it."""
    first_and_last_merge = set(range(1, len(stack.levels) - 1)) <= set(stack.may_vanish)
    if not np.isin(labels, stack.levels).all() or (first_and_last_merge and stack.levels[0] == stack.levels[-1]):
        return None

    def places_in(column):
        return list(accumulate(column.tolist(), lambda place, label: stack.levels.index(label, place), initial=0))[1:]

    return np.apply_along_axis(places_in, stack.axis, labels)


def is_valid(labels, rules):
    if stack := rules.stack:
        if not columns_are_stacked(labels, stack, rules.free):
            return False
        if (levels := levels_of(labels, stack)) is not None and not steps_are_small(levels, stack):
            return False
    is_free = np.isin(labels, rules.free)
    for label, most in rules.pieces:
        within = np.isin(labels, np.flatnonzero(rules.order.contains[label])) & ~is_free
        if (count_pieces(labels == label) if label in rules.free else count_pieces(within, is_free)) > most:
            return False
    return not has_forbidden_contact(labels, rules)


def best_stacked_score(log_probs, rules):
    """The largest sum of log-probabilities of any valid mask, by trying them all."""
    stack, shape = rules.stack, log_probs.shape[1:]
    needed = set(range(len(stack.levels))) - set(stack.may_vanish)
    every = combinations_with_replacement(range(len(stack.levels)), shape[stack.axis])
    columns, others = [column for column in every if needed <= set(column)], np.delete(shape, stack.axis)
    scores = np.maximum(log_probs, log_probs[list(rules.free)].max(axis=0, initial=-np.inf))
    candidates = []
    for chosen in product(columns, repeat=others.prod()):
        levels = np.moveaxis(np.reshape(chosen, (*others, -1)), -1, stack.axis)
        candidates.append((score(scores, np.take(stack.levels, levels)), levels))
    return next(
        total
        for total, levels in sorted(candidates, key=lambda candidate: -candidate[0])
        if steps_are_small(levels, stack) and not has_forbidden_contact(np.take(stack.levels, levels), rules)
    )


def score(log_probs, labels):
    return float(np.take_along_axis(log_probs, labels[None].astype(int), axis=0).sum())


def dice(truths, masks):
    truths, masks = np.ravel(truths), np.ravel(masks)
    both = ((truths == label, masks == label) for label in np.union1d(truths, masks))
    return np.mean([2 * (one & other).sum() / (one.sum() + other.sum()) for one, other in both])
