"""Consistency for any order, by cheap local moves."""

import numpy as np

from ordseg.functional.decoding.grid import Grid, Pixels

_LOCAL_ROUNDS = 4


def repair(grid: Grid, suspects: Pixels) -> None:
    """Remove every forbidden contact, all of which must involve one of ``suspects``."""
    if not suspects.size:
        return
    moved = [suspects]
    for _ in range(_LOCAL_ROUNDS):
        suspects = _move_cheaper_side(grid, suspects)
    while suspects.size:
        suspects = _move_inner_side_outwards(grid, suspects)
        moved.append(suspects)
    _win_back(grid, grid.unique(*moved))


def _best_fitting(grid: Grid, pixels: Pixels) -> tuple[Pixels, np.ndarray]:
    """The likeliest label that suits all of a pixel's neighbours, and its price: infinite if none does."""
    losses = grid.losses(pixels)
    rows = np.arange(len(pixels))
    current = losses[rows, grid.labels[pixels]]
    for around in grid.neighbours(pixels):
        losses[grid.forbidden[grid.labels[around]] & (around != pixels)[:, None]] = np.inf
    best = losses.argmin(axis=1)
    return best, losses[rows, best] - current


def _move_cheaper_side(grid: Grid, suspects: Pixels) -> Pixels:
    """Relabel the pixels that can end all their clashes at a lower price than any of their opponents."""
    here, there = grid.clashes(suspects)
    pixels = grid.unique(here, there)
    best, price = _best_fitting(grid, pixels)
    here, there = np.searchsorted(pixels, here), np.searchsorted(pixels, there)
    rank = np.argsort(np.argsort(price, kind="stable"))
    moves = np.isfinite(price)
    moves[np.where(rank[here] > rank[there], here, there)] = False
    grid.labels[pixels[moves]] = best[moves]
    return pixels


def _move_inner_side_outwards(grid: Grid, suspects: Pixels) -> Pixels:
    """Each move lowers a pixel's depth in the order, so repeating this must end."""
    here, there = grid.clashes(suspects)
    depth = grid.order.depth
    swap = depth[grid.labels[here]] < depth[grid.labels[there]]
    inner, outer = np.where(swap, there, here), np.where(swap, here, there)
    inner, first = np.unique(inner, return_index=True)
    outer = outer[first]
    losses = grid.losses(inner)
    losses[(depth >= depth[grid.labels[inner], None]) | grid.forbidden[grid.labels[outer]]] = np.inf
    grid.labels[inner] = losses.argmin(axis=1)
    return inner


def _win_back(grid: Grid, pixels: Pixels) -> None:
    """Give pixels a likelier label where their neighbours now permit one."""
    # Pixels of one chessboard colour are never neighbours, so they can all move at once.
    black = np.sum(np.unravel_index(pixels, grid.shape), axis=0) % 2 == 0
    for group in (pixels[black], pixels[~black]) * 2:
        best, price = _best_fitting(grid, group)
        grid.labels[group[price < 0]] = best[price < 0]
