import itertools
from types import SimpleNamespace

import pytest
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import timer

from ordseg import OrdinalSegmenter
from ordseg.callbacks import AnnealThenStop
from ordseg.data import FolderDataModule
from tests.helpers import CLASSES, QUIET
from tests.user_code import SmallNetwork


class Watch(Callback):
    def __init__(self):
        self.rates, self.validated = [], []

    def on_train_batch_start(self, trainer, *args):
        self.rates.append(trainer.optimizers[0].param_groups[0]["lr"])

    def on_validation_end(self, trainer, module):
        self.validated.append(trainer.global_step)


def fit(folder, lr=1.0e-2, callbacks=(), size=16, **limits):
    watch = Watch()
    trainer = Trainer(callbacks=[watch, *callbacks], num_sanity_val_steps=0, accelerator="cpu", **QUIET, **limits)
    trainer.fit(
        OrdinalSegmenter(network=SmallNetwork(), lr=lr), FolderDataModule(folder, CLASSES, size=size, batch_size=2)
    )
    return watch


@pytest.mark.parametrize(
    "limits",
    [
        {"max_epochs": 7, "max_steps": 900, "check_val_every_n_epoch": 4},
        {"max_epochs": 90, "max_steps": 33},
        {"max_steps": 18, "accumulate_grad_batches": 2},
        {"max_epochs": 90, "max_time": "00:00:02:00", "check_val_every_n_epoch": 50},
    ],
)
def test_the_first_limit_ends_with_an_annealed_and_validated_model(folder, monkeypatch, limits):
    ticks = itertools.count()
    monkeypatch.setattr(timer, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    watch = fit(folder, **limits)
    assert 25 < len(watch.rates) < 50
    assert max(watch.rates) == pytest.approx(1e-2, rel=0.05)
    assert max(watch.rates[0], watch.rates[-1]) < 5e-4
    assert watch.validated[-1] == (18 if "accumulate_grad_batches" in limits else len(watch.rates))


def test_early_stopping_anneals_before_it_stops(folder):
    watch = fit(folder, lr=1e-12, callbacks=[AnnealThenStop(patience=10)], max_epochs=100)
    assert 55 < len(watch.rates) < 70
    assert watch.rates[-1] < max(watch.rates) / 10
    assert watch.validated[-1] == len(watch.rates)


def test_early_stopping_waits_until_the_images_have_their_full_size(folder):
    assert len(fit(folder, lr=1e-12, callbacks=[AnnealThenStop(patience=1)], size=128, max_epochs=12).rates) > 40
