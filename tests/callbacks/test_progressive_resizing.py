import numpy as np
import pytest
from lightning import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from ordseg import OrdinalSegmenter, Predictor
from ordseg.data import Augmentation, FolderDataModule
from tests.helpers import CLASSES, QUIET, photo, rings, write_folder
from tests.user_code import SmallNetwork

UNCHANGED = Augmentation(0, False, False, 0, 0, 0)


def watch(module):
    module.network.output_stride = 1
    module.network.register_forward_pre_hook(
        lambda network, inputs: module.seen.append((network.training, tuple(inputs[0].shape[-2:])))
    )


class Watched(OrdinalSegmenter):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.seen, self.batches = [], []

    def configure_optimizers(self):
        watch(self)
        return super().configure_optimizers()

    def forward(self, images):
        self.images = images
        return super().forward(images)

    def base_losses(self, prediction):
        if self.training:
            self.batches.append((self.images, prediction.target))
        return super().base_losses(prediction)


def fit(root, start_scale=0.5, **geometry):
    folder = write_folder(root, 6, lambda k: rings(k, (150, 210)))
    module = Watched(network=SmallNetwork(), start_scale=start_scale)
    saving = ModelCheckpoint(root / "run", "{step}", save_top_k=-1)
    options = QUIET | {"enable_checkpointing": True, "num_sanity_val_steps": 0, "accelerator": "cpu"}
    trainer = Trainer(max_epochs=3, limit_train_batches=1, callbacks=[saving], **options)
    trainer.fit(module, FolderDataModule(folder, CLASSES, augment=UNCHANGED, **geometry))
    return module


@pytest.mark.parametrize(("start_scale", "sizes"), [(0.5, [(64, 96), (96, 144), (120, 190)]), (1, [(120, 190)] * 3)])
def test_a_network_is_validated_and_saved_at_the_size_that_it_has_seen(tmp_path, start_scale, sizes):
    module = fit(tmp_path, start_scale, size=(120, 190))
    *during_the_fit, _trial_of_the_rules = module.seen
    assert during_the_fit == [(training, size) for size in sizes for training in (True, False)]
    assert {tuple(target.shape[1:]) for _, target in module.batches} == {(120, 190)}
    predictor = Predictor.from_checkpoint(tmp_path / "run/step=1.ckpt", Watched, SmallNetwork())
    watch(predictor.lead)
    assert predictor(photo(rings())).shape == (40, 56)
    assert predictor.lead.seen == [(False, sizes[0])]


def test_crops_grow_and_stay_aligned_with_their_masks(tmp_path):
    module = fit(tmp_path, crop=(128, 160))
    assert [size for training, size in module.seen if training] == [(64, 80), (96, 128), (128, 160)]
    assert {size for training, size in module.seen if not training} == {(128, 160)}
    for images, target in module.batches:
        assert np.abs(images.movedim(1, -1).numpy() - photo(target.numpy(), noise=0)).max() < 75
