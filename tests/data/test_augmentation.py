import numpy as np
import pytest
import torch

from ordseg import ClassOrder
from ordseg.data import Augmentation
from ordseg.functional import contact_surface
from ordseg.scores import count_contacts
from tests.helpers import rings

OFF = {"rotation": 0, "horizontal_flip": False, "vertical_flip": False, "crop": 0, "brightness": 0, "contrast": 0}
STRATA = (np.indices((40, 56))[0] // 14).astype(np.uint8)


def apply(augmentation, labels):
    masks = torch.tensor(labels).expand(64, -1, -1)
    return augmentation.apply(60 + 60 * masks[:, None], masks, (0, 255), np.random.default_rng(0))


def test_warps_keep_image_and_mask_together_and_fake_no_contact():
    labels = 2 - rings()  # class 2 at the edge: filling with class 0 would be a forbidden contact
    images, masks = apply(Augmentation(180, True, True, 0.3, 0, 0), labels)
    assert set(masks.unique().tolist()) == {0, 1, 2, 255}
    assert contact_surface(masks, ClassOrder.chain(3)) == 0
    assert ((images[:, 0] / 60 - 1).round() == masks)[masks != 255].float().mean() > 0.99


@pytest.mark.parametrize("switch", OFF)
def test_each_change_is_switchable(switch):
    labels = rings()
    plain = apply(Augmentation(**OFF), labels)[0]
    assert (plain == torch.tensor(60 + 60 * labels)).all()
    assert (apply(Augmentation(**OFF | {switch: True if "flip" in switch else 0.5}), labels)[0] != plain).any()


def test_a_flip_is_exact():
    labels = rings()
    masks = apply(Augmentation(**OFF | {"horizontal_flip": True}), labels)[1].byte().numpy()
    assert {mask.tobytes() for mask in masks} == {labels.tobytes(), labels[:, ::-1].tobytes()}


def test_strata_stay_upright_by_default_and_nested_shapes_turn():
    masks = apply(Augmentation().fitted_to(count_contacts(STRATA, 3)), STRATA)[1]
    assert (masks[:, 5, 28] == 0).all()
    assert Augmentation().fitted_to(count_contacts(STRATA.T, 3)).flips == (-2,)
    assert Augmentation().fitted_to(count_contacts(rings(), 3)) == Augmentation(180, True, True)
