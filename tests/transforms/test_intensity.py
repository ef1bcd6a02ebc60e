import numpy as np
import pytest
import torch
from PIL import Image

from ordseg.errors import OrdsegError
from ordseg.transforms.intensity import convert_pixels, pixel_format_of
from tests.helpers import photo, rings

RGB = photo(rings())


def converted(image, like):
    images, others = (torch.tensor(np.atleast_3d(each)).movedim(-1, 0)[None] for each in (image, like))
    return convert_pixels(images, pixel_format_of(images), pixel_format_of(others))[0].movedim(0, -1).numpy()


def test_depths_are_converted_only_where_the_scale_is_known():
    np.testing.assert_array_equal(converted(RGB.astype(np.uint16) * 257, RGB), RGB)
    np.testing.assert_array_equal(converted((RGB / 255).astype(np.float32), RGB), RGB)
    with pytest.raises(OrdsegError, match="scale between the two is unknown"):
        converted(RGB.astype(np.uint16) * 16, RGB)


def test_grey_and_rgb_are_converted_as_pillow_does_it():
    grey = np.asarray(Image.fromarray(RGB).convert("L"))
    np.testing.assert_allclose(converted(RGB, grey)[..., 0].astype(int), grey, atol=1)
    np.testing.assert_array_equal(converted(grey, RGB), Image.fromarray(grey).convert("RGB"))
