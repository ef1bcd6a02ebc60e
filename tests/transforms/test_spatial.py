import numpy as np
import pytest
import torch
from PIL import Image

from ordseg.errors import OrdsegError
from ordseg.models.padding import run_padded
from ordseg.transforms import average_over_flips, center_crop, pad_to, resize, sliding_window

CONVOLUTIONS = {2: torch.nn.Conv2d, 3: torch.nn.Conv3d}


def resized_by_pillow(values, shape):
    """One axis at a time, each as the width of a picture."""
    for axis, side in enumerate(shape):
        lines = np.moveaxis(values, axis, -1)
        picture = Image.fromarray(np.ascontiguousarray(lines.reshape(-1, lines.shape[-1])))
        narrowed = np.asarray(picture.resize((side, picture.height), Image.Resampling.BILINEAR))
        values = np.moveaxis(narrowed.reshape(*lines.shape[:-1], side), -1, axis)
    return values


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ((37, 61), (11, 20)),
        ((9, 14), (20, 31)),
        ((30, 13, 22), (7, 29, 10)),
        ((5, 12, 9), (5, 6, 9)),
        ((5, 8, 9), (13, 8, 9)),
    ],
)
def test_resizing_matches_pillow_along_every_axis(old, new):
    values = torch.rand(2, 3, *old)
    np.testing.assert_allclose(resize(values, new)[1, 2], resized_by_pillow(values[1, 2].numpy(), new), atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16])
@pytest.mark.parametrize(("old", "new"), [((37, 61), (11, 20)), ((30, 13, 22), (7, 29, 10))])
def test_resizing_keeps_an_integer_type(old, new, dtype):
    values = (255 * torch.rand(1, 2, *old)).round()
    resized = resize(values.to(dtype), new)
    assert resized.dtype == dtype
    assert (resized.float() - resize(values, new)).abs().max() < 2


@pytest.mark.parametrize(("old", "new"), [((3, 5), (4, 9)), ((2, 3, 5), (7, 3, 6))])
def test_padding_repeats_the_far_edge_and_a_crop_takes_the_middle(old, new):
    values = torch.rand(2, 1, *old)
    widths = [(0, 0), (0, 0), *((0, b - a) for a, b in zip(old, new, strict=True))]
    np.testing.assert_array_equal(pad_to(values, new), np.pad(values, widths, mode="edge"))
    framed = np.pad(values, [(0, 0), (0, 0), *((k, k) for k in range(1, len(old) + 1))])
    assert torch.equal(center_crop(torch.tensor(framed), old), values)


@pytest.mark.parametrize("shape", [(13, 22), (5, 13, 22)])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_network_gets_multiples_of_its_stride_along_every_axis(shape, stride):
    network, seen = CONVOLUTIONS[len(shape)](1, 3, 1, stride=stride), []
    network.output_stride = 8
    network.register_forward_pre_hook(lambda _, inputs: seen.append(tuple(inputs[0].shape[2:])))
    images = torch.rand(2, 1, *shape)
    logits = run_padded(network, images)
    assert seen == [(8, 16, 24)[-len(shape) :]]
    assert logits.shape == (2, 3, *shape)
    if stride == 1:
        torch.testing.assert_close(logits, network(images))


@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((37, 61), (16, 24)),
        ((37, 61), (64, 24)),
        ((37, 61), (8, 8)),
        ((37, 61), None),
        ((11, 17, 29), (4, 8, 12)),
        ((11, 17, 29), (16, 8, 32)),
    ],
)
def test_windows_and_flips_leave_a_pointwise_network_unchanged(shape, window):
    network, images = CONVOLUTIONS[len(shape)](2, 3, 1).requires_grad_(False), torch.rand(2, 2, *shape)
    axes = range(-len(shape), 0)
    blended = sliding_window(lambda windows: average_over_flips(network, windows, axes), images, window)
    torch.testing.assert_close(blended, network(images))


@pytest.mark.parametrize(("shape", "window"), [((8, 200), (8, 64)), ((200, 4, 6), (64, 4, 6))])
def test_windows_blend_without_seams(shape, window):
    axis = 2 + shape.index(200)
    ramp = torch.ones(1, 1, *shape).cumsum(axis)
    blended = sliding_window(lambda windows: windows.mean(axis, keepdim=True).expand_as(windows), ramp, window)
    assert 0 < blended.diff(dim=axis).abs().max() < 6  # the windows themselves differ by 45


@pytest.mark.parametrize("transform", [resize, pad_to, lambda values, shape: sliding_window(abs, values, shape)])
def test_a_pictures_shape_is_refused_for_a_volume(transform):
    with pytest.raises(OrdsegError, match="2 axes does not fit"):
        transform(torch.rand(1, 1, 4, 6, 8), (6, 8))
