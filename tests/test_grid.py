import numpy as np
import pytest

from ordseg.errors import OrdsegError
from ordseg.grid import Grid, check_same_shape

GRIDS = [Grid((40, 56), (0.5, 2), "um", (10, -3)), Grid((6, 40, 56), (8, 0.5, 2), "mm", (1, 10, -3))]


def centres(grid, axis):
    return grid.origin[axis] + grid.spacing[axis] * np.arange(grid.shape[axis])


@pytest.mark.parametrize("grid", GRIDS)
def test_halving_puts_each_new_pixel_between_the_two_that_it_replaces(grid):
    half = grid.resized([side // 2 for side in grid.shape])
    for axis in range(grid.rank):
        np.testing.assert_allclose(centres(half, axis), centres(grid, axis).reshape(-1, 2).mean(axis=1))
    assert half.resized(grid.shape) == grid


@pytest.mark.parametrize("grid", GRIDS)
def test_a_window_keeps_its_pixels_in_place(grid):
    start, shape = (2, 7, 11)[-grid.rank :], (3, 20, 30)[-grid.rank :]
    window = grid.cropped(start, shape)
    for axis in range(grid.rank):
        np.testing.assert_allclose(centres(window, axis), centres(grid, axis)[start[axis] :][: shape[axis]])


@pytest.mark.parametrize("arguments", [[(5,)], [(2, 3, 4, 5)], [(0, 5)], [(4, 5), (1, 1, 1)], [(4, 5), (1, 0)]])
def test_an_impossible_grid_is_refused(arguments):
    with pytest.raises(OrdsegError):
        Grid(*arguments)


@pytest.mark.parametrize("other", [(7, 40, 56), (6, 41, 56), (6, 40, 57), (6, 40)])
def test_volumes_must_agree_along_every_axis(other):
    with pytest.raises(OrdsegError, match="mask: its size is 56x40x6, but image is"):
        check_same_shape("mask", (6, 40, 56), "image", other)
