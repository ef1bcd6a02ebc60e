import math

import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from ordseg import OrdinalSegmenter
from ordseg.data import FolderDataModule
from tests.helpers import CLASSES, QUIET
from tests.user_code import SmallNetwork


def weights_of(module):
    return module.network[0].weight.detach().clone()


class Watch(Callback):
    def __init__(self):
        self.latest, self.validated = {}, {}

    def on_train_batch_end(self, trainer, module, *args):
        self.latest[trainer.global_step] = weights_of(module)

    def on_validation_epoch_end(self, trainer, module):
        self.validated[trainer.global_step] = weights_of(module)

    def average(self, steps):
        """The closed form of the running average: step t counts as t (t + 1) ... (t + 14)."""
        shares = {t: math.comb(t + 14, 15) / math.comb(steps + 15, 16) for t in range(1, steps + 1)}
        return sum(share * self.latest[t] for t, share in shares.items())


def fit(folder, watch, average_weights=True, weights_only=False, **options):
    torch.manual_seed(0)
    module = OrdinalSegmenter(network=SmallNetwork(), average_weights=average_weights)
    saving = ModelCheckpoint(f"run{average_weights}", "{step}", save_top_k=-1, save_weights_only=weights_only)
    options = QUIET | {"enable_checkpointing": True, "num_sanity_val_steps": 0, "accelerator": "cpu"} | options
    Trainer(max_steps=30, callbacks=[watch, saving], **options).fit(
        module, FolderDataModule(folder, CLASSES, size=(16, 24), batch_size=2)
    )
    return module


@pytest.mark.parametrize("options", [{}, {"accumulate_grad_batches": 2}, {"weights_only": True}])
def test_the_average_is_validated_saved_and_kept(folder, options):
    module = fit(folder, watch := Watch(), **options)
    torch.testing.assert_close(watch.validated[15], watch.average(15))
    torch.testing.assert_close(
        torch.load("runTrue/step=15.ckpt")["state_dict"]["pipeline.network.0.weight"], watch.average(15)
    )
    torch.testing.assert_close(weights_of(module), watch.average(30))
    assert not torch.allclose(watch.average(15), watch.latest[15], atol=1e-4)


def test_averaging_leaves_training_as_it_is(folder):
    fit(folder, averaged := Watch())
    module = fit(folder, plain := Watch(), average_weights=False)
    torch.testing.assert_close(averaged.latest, plain.latest, rtol=0, atol=0)
    assert torch.equal(weights_of(module), plain.latest[30])
