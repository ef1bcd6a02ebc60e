import numpy as np
import pytest
import torch
from scipy import ndimage

from ordseg import ClassOrder
from ordseg.data import Augmentation
from ordseg.files.pixel_format import PixelFormat
from ordseg.functional import contact_surface
from ordseg.rules.stacked_axes import stacked_axes
from ordseg.scores import count_contacts
from ordseg.transforms import augment
from ordseg.transforms.warp import random_matrices, warp
from tests.helpers import rings

OFF = {"rotation": 0, "horizontal_flip": False, "vertical_flip": False, "crop": 0, "brightness": 0, "contrast": 0}
STRATA = (np.indices((40, 56))[0] // 14).astype(np.uint8)
in_2d_and_3d = pytest.mark.parametrize("shape", [(40, 56), (24, 40, 32)])


def apply(settings, labels, count=32):
    masks = torch.tensor(labels).expand(count, *labels.shape)
    grey = PixelFormat(1, "uint8", 0, 255)
    return augment(60 + 60 * masks[:, None], masks, settings, grey, np.random.default_rng(0))


def decided_for(labels):
    return Augmentation().decided(stacked_axes(count_contacts(labels, 3)))


@in_2d_and_3d
def test_warps_keep_image_and_mask_together_and_fake_no_contact(shape):
    labels = 2 - rings(shape=shape)  # class 2 at the edge: filling with class 0 would be a forbidden contact
    images, masks = apply(Augmentation(180, True, True, 0.3, 0, 0), labels)
    assert set(masks.unique().tolist()) == {0, 1, 2, 255}
    assert contact_surface(masks, ClassOrder.chain(3)) == 0
    assert ((images[:, 0] / 60 - 1).round() == masks)[masks != 255].float().mean() > 0.99


@in_2d_and_3d
@pytest.mark.parametrize("switch", OFF)
def test_each_change_is_switchable(switch, shape):
    labels = rings(shape=shape)
    plain = apply(Augmentation(**OFF), labels)[0]
    assert (plain == torch.tensor(60 + 60 * labels)).all()
    assert (apply(Augmentation(**OFF | {switch: True if "flip" in switch else 0.5}), labels)[0] != plain).any()


@pytest.mark.parametrize(
    ("shape", "switch", "axis"),
    [
        ((40, 56), "horizontal_flip", 1),
        ((40, 56), "vertical_flip", 0),
        ((24, 40, 32), "horizontal_flip", 2),
        ((24, 40, 32), "vertical_flip", 1),
        ((24, 40, 32), "depth_flip", 0),
    ],
)
def test_a_flip_is_exact(shape, switch, axis):
    labels = rings(shape=shape)
    masks = apply(Augmentation(**OFF | {switch: True}), labels)[1].byte().numpy()
    assert {mask.tobytes() for mask in masks} == {labels.tobytes(), np.flip(labels, axis).tobytes()}


@pytest.mark.parametrize("shape", [(40, 72), (5, 72, 40)])
def test_a_rotation_is_scipys_within_each_slice(shape):
    image = ndimage.gaussian_filter(np.random.default_rng(0).random(shape), 1).astype(np.float32)
    matrices = random_matrices(Augmentation(**OFF | {"rotation": 90}), 8, shape, np.random.default_rng(0))
    images, masks = warp(torch.tensor(image).expand(8, 1, *shape), torch.zeros(8, *shape), matrices)
    angles = np.degrees(np.arccos(matrices[:, 0, 0])) * np.sign(matrices[:, 1, 0])
    assert np.abs(angles).max() > 30
    for turned, mask, angle in zip(images[:, 0].numpy(), masks.numpy(), angles, strict=True):
        expected = ndimage.rotate(image, angle, axes=(-1, -2), reshape=False, order=1, mode="nearest")
        np.testing.assert_allclose(turned[mask == 0], expected[mask == 0], atol=1e-4)


def test_strata_stay_upright_by_default_and_nested_shapes_turn():
    assert (apply(decided_for(STRATA), STRATA)[1][:, 5, 28] == 0).all()
    assert decided_for(STRATA.T).flips == (-2,)
    assert decided_for(rings()) == Augmentation(180, True, True)


def test_a_volume_is_not_flipped_along_its_stack():
    from_slice_to_slice = np.broadcast_to(STRATA[:, :1, None], (40, 30, 20))
    assert decided_for(from_slice_to_slice) == Augmentation(180, True, True, depth_flip=False)
    assert decided_for(rings(shape=(24, 40, 32))).flips == (-1, -2, -3)
