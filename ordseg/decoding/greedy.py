"""Consistency for any order, by cheap local moves."""

import numpy as np

from ordseg.decoding.labelling import Labelling, Positions, union

_LOCAL_ROUNDS = 4


def repair(labelling: Labelling, suspects: Positions) -> None:
    """Remove every forbidden contact, all of which must involve one of ``suspects``."""
    if not suspects.size:
        return
    moved = [suspects]
    for _ in range(_LOCAL_ROUNDS):
        suspects = _move_cheaper_side(labelling, suspects)
    while suspects.size:
        suspects = _move_inner_side_outwards(labelling, suspects)
        moved.append(suspects)
    _win_back(labelling, union(*moved))


def _best_fitting(labelling: Labelling, pixels: Positions) -> tuple[Positions, np.ndarray]:
    """The likeliest label that suits all of a pixel's neighbours, and its price: infinite if none does."""
    losses = labelling.losses(pixels)
    rows = np.arange(len(pixels))
    current = losses[rows, labelling.labels[pixels]]
    for around in labelling.neighbours(pixels):
        losses[labelling.forbidden[labelling.labels[around]] & (around != pixels)[:, None]] = np.inf
    best = losses.argmin(axis=1)
    return best, losses[rows, best] - current


def _move_cheaper_side(labelling: Labelling, suspects: Positions) -> Positions:
    """Relabel the pixels that can end all their clashes at a lower price than any of their opponents."""
    here, there = labelling.clashes(suspects)
    pixels = union(here, there)
    best, price = _best_fitting(labelling, pixels)
    here, there = np.searchsorted(pixels, here), np.searchsorted(pixels, there)
    rank = np.argsort(np.argsort(price, kind="stable"))
    moves = np.isfinite(price)
    moves[np.where(rank[here] > rank[there], here, there)] = False
    labelling.labels[pixels[moves]] = best[moves]
    return pixels


def _move_inner_side_outwards(labelling: Labelling, suspects: Positions) -> Positions:
    """Each move lowers a pixel's depth in the order, so repeating this must end."""
    here, there = labelling.clashes(suspects)
    depth = labelling.order.depth
    swap = depth[labelling.labels[here]] < depth[labelling.labels[there]]
    inner, outer = np.where(swap, there, here), np.where(swap, here, there)
    inner, first = np.unique(inner, return_index=True)
    outer = outer[first]
    losses = labelling.losses(inner)
    losses[(depth >= depth[labelling.labels[inner], None]) | labelling.forbidden[labelling.labels[outer]]] = np.inf
    labelling.labels[inner] = losses.argmin(axis=1)
    return inner


def _win_back(labelling: Labelling, pixels: Positions) -> None:
    """Give pixels a likelier label where their neighbours now permit one."""
    # Pixels of one chessboard colour are never neighbours, so they can all move at once.
    black = np.sum(np.unravel_index(pixels, labelling.shape), axis=0) % 2 == 0
    for group in (pixels[black], pixels[~black]) * 2:
        best, price = _best_fitting(labelling, group)
        labelling.labels[group[price < 0]] = best[price < 0]
