import numpy as np
import pytest
import torch

from ordseg.errors import OrdsegError
from ordseg.grid import Grid
from ordseg.sample import Sample, resize_labels
from tests.helpers import photo, rings

SHAPES = [(40, 56), (6, 40, 56)]


def test_the_grid_says_whether_a_last_axis_of_three_is_colour():
    array = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
    np.testing.assert_array_equal(Sample.of_image(array, Grid((4, 5, 3))).image, array[None])
    np.testing.assert_array_equal(Sample.of_image(array, Grid((4, 5))).image, np.moveaxis(array, -1, 0))


def test_a_volume_is_never_taken_for_a_picture_of_many_channels():
    with pytest.raises(OrdsegError, match=r"expected an \(H, W\) or \(H, W, C\) image"):
        Sample.of_image(np.zeros((6, 40, 56)), Grid((6, 40)))


def test_labels_must_lie_on_the_images_grid():
    with pytest.raises(OrdsegError, match="labels of that shape"):
        Sample(np.zeros((1, 6, 40, 56), np.uint8), np.zeros((6, 40, 55), np.uint8), Grid((6, 40, 56)))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_window_past_the_edge_repeats_the_image_and_ignores_the_labels(shape):
    labels = rings(0, shape)
    image = photo(labels)
    start, size = (1, 10, 50)[-len(shape) :], (4, 20, 10)[-len(shape) :]
    window = Sample.of_channels_last(image, labels, Grid(shape)).cropped(start, size)
    inside = np.s_[1:5, 10:30, 50:][-len(shape) :]
    np.testing.assert_array_equal(window.labels[..., :6], labels[inside])
    np.testing.assert_array_equal(window.channels_last[..., :6, :], image[inside])
    np.testing.assert_array_equal(window.image[..., 9], window.image[..., 5])
    assert (window.labels[..., 6:] == 255).all()
    assert window.grid == Grid(size, origin=start)


@pytest.mark.parametrize(("old", "new"), [((40, 56), (17, 91)), ((6, 40, 56), (9, 17, 91))])
def test_labels_are_resized_as_torch_does_it(old, new):
    labels = np.random.default_rng(0).integers(5, size=old, dtype=np.uint8)
    expected = torch.nn.functional.interpolate(torch.from_numpy(labels)[None, None], new, mode="nearest-exact")
    np.testing.assert_array_equal(resize_labels(labels, new), expected[0, 0])
