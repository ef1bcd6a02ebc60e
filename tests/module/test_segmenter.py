import numpy as np
import pytest
import timm
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import EarlyStopping
from torch.utils.data import DataLoader

from ordseg import ClassOrder, OrdinalSegmenter, Predictor
from ordseg.callbacks import CSDT, CSNP, O2, CriticalPixels
from ordseg.data import FolderDataModule
from ordseg.errors import OrdsegError
from ordseg.functional.heads import HEADS
from ordseg.models import factory
from ordseg.scores import forbidden_pixels
from tests.helpers import CLASSES, QUIET, TINY_MODEL, occluded, photo, rings, save, write_folder
from tests.user_code import SmallNetwork, SmallSegmenter


def fit(module, root, classes=CLASSES, epochs=1, ckpt_path=None, data=None, **options):
    torch.manual_seed(0)
    trainer = Trainer(max_epochs=epochs, num_sanity_val_steps=0, accelerator="cpu", **QUIET | options)
    trainer.fit(module, FolderDataModule(root, classes, batch_size=2, **data or {}), ckpt_path=ckpt_path)
    return trainer


@pytest.mark.parametrize("head", HEADS)
def test_every_head_learns_with_every_regularizer(folder, head):
    callbacks = [O2(), CSNP(), CSDT(), CriticalPixels()]
    module = SmallSegmenter(head=head, dice_weight=0.5, class_weights="balanced", lr=0.05)
    trainer = fit(module, folder, epochs=10, callbacks=callbacks, check_val_every_n_epoch=10)
    scores = trainer.test(module, trainer.datamodule, verbose=False)[0]
    assert scores["test/dice"] > 0.9
    assert scores["test/cs"] == 0
    assert scores["test/up"] == 1 or head != "unimodal"


def test_plain_loaders_work_and_the_users_callbacks_stay():
    batches = [{"image": torch.rand(3, 20, 30), "mask": torch.randint(3, (20, 30))} for _ in range(4)]
    mine = [EarlyStopping("val/dice"), CSNP()]
    trainer = Trainer(max_epochs=1, callbacks=list(mine), accelerator="cpu", **QUIET)
    module = OrdinalSegmenter(ClassOrder.chain(3), network=SmallNetwork())
    trainer.fit(module, DataLoader(batches, 2), DataLoader(batches, 2))
    assert all(callback in trainer.callbacks for callback in mine)
    assert Predictor(module)(batches[0]["image"]).shape == (20, 30)


def test_pretrained_weights_are_fetched_for_a_fresh_fit_and_never_when_restoring(folder, tmp_path, monkeypatch):
    fetches, create = [], timm.create_model

    def fake_download(name, pretrained=False, **kwargs):
        model = create(name, **kwargs)
        if pretrained:
            fetches.append(name)
            torch.nn.init.constant_(model.conv1.weight, 0.25)
        return model

    monkeypatch.setattr(timm, "create_model", fake_download)
    module = OrdinalSegmenter(encoder_lr_factor=0)
    fit(module, folder, limit_train_batches=1).save_checkpoint(path := tmp_path / "a.ckpt", weights_only=False)
    assert (module.network.encoder.model.conv1.weight == 0.25).all()
    fit(OrdinalSegmenter(), folder, epochs=2, ckpt_path=path, limit_train_batches=1)
    fit(OrdinalSegmenter(init_from=path), folder, limit_train_batches=1)
    OrdinalSegmenter.load_from_checkpoint(path)
    assert fetches == ["resnet18"]


def test_a_failed_download_is_an_error(monkeypatch):
    create = factory.smp.create_model

    def offline(arch, encoder_name, weights, *args, **kwargs):
        if weights:
            raise ConnectionError("no network")
        return create(arch, encoder_name, weights, *args, **kwargs)

    monkeypatch.setattr(factory.smp, "create_model", offline)
    with pytest.raises(OrdsegError, match=r"could not get pretrained weights.*no network"):
        OrdinalSegmenter(ClassOrder.chain(3))


def test_init_from_keeps_all_but_the_last_layer_for_other_classes(folder, trained):
    module = OrdinalSegmenter(**TINY_MODEL, init_from=trained / "best.ckpt", lr=0)
    fit(module, folder, classes={"background": 0, "cell": [128, 255]})
    before = OrdinalSegmenter.load_from_checkpoint(trained / "best.ckpt").network
    assert torch.equal(module.network.down[0][0].weight, before.down[0][0].weight)
    assert module.network.head.out_channels == 2
    with pytest.raises(OrdsegError, match="tensors fit"):
        fit(SmallSegmenter(init_from=trained / "best.ckpt"), folder)


def test_auto_never_paints_a_band_that_the_truth_lacks(tmp_path):
    module = SmallSegmenter(lr=0.05)
    fit(module, write_folder(tmp_path, labels=occluded), epochs=10).save_checkpoint("a.ckpt", weights_only=False)
    image = photo(occluded(99))
    labels = {
        decode: Predictor.from_checkpoint("a.ckpt", SmallSegmenter, decode=decode)(image)
        for decode in ("auto", "argmax", "consistent")
    }
    np.testing.assert_array_equal(labels["auto"], labels["argmax"])
    assert forbidden_pixels(labels["auto"], module.order).any()
    assert not forbidden_pixels(labels["consistent"], module.order).any()


def test_only_a_fixed_weight_punishes_a_contact_that_the_truth_has(tmp_path):
    logged = fit(
        SmallSegmenter(), write_folder(tmp_path, labels=occluded), callbacks=[CSNP(), CSDT(1, threshold=0.2)]
    ).callback_metrics
    assert logged["train/csnp"] == logged["weight/csnp"] == 0
    assert logged["train/csdt"] > 0


def test_stray_contacts_and_a_faulty_edge_do_not_lift_a_prohibition(tmp_path):
    def sloppy(seed):
        labels = rings(seed)
        labels[:, 0] = 2
        labels[20, 28] = 2 if seed % 4 else 0
        return labels

    module = SmallSegmenter()
    fit(module, write_folder(tmp_path, labels=sloppy))
    assert module.pipeline.spec.observed_order.forbidden_pairs == ((0, 2),)


def test_unlabelled_images_reach_the_regularizers(folder, tmp_path):
    seen = []

    class Spy(CSNP):
        def term(self, prediction):
            seen.append((prediction.valid & (prediction.target == 255)).any(dim=(1, 2)).tolist())
            return super().term(prediction)

    save(tmp_path / "extra/a.png", photo(rings(50, (30, 33))))
    fit(SmallSegmenter(), folder, callbacks=[Spy()], data={"unlabelled": tmp_path / "extra"})
    assert seen == [[False, False, True]] * 5


def test_grey_images_feed_a_three_channel_network(tmp_path):
    write_folder(tmp_path)
    for k in range(15):
        save(tmp_path / f"images/{k:03d}.png", photo(rings(k))[..., 1])
    module = SmallSegmenter(order=ClassOrder.chain(CLASSES))
    fit(module, tmp_path)
    assert Predictor(module)(tmp_path / "images/000.png").shape == (40, 56)


def test_a_loaded_module_trains_its_batch_norm_when_it_is_fitted_further(folder, trained):
    module = OrdinalSegmenter.load_from_checkpoint(trained / "best.ckpt", average_weights=False)
    norm = next(each for each in module.modules() if isinstance(each, torch.nn.BatchNorm2d))
    before = int(norm.num_batches_tracked)
    fit(module, folder)
    assert norm.num_batches_tracked == before + 5


def test_a_second_fit_keeps_the_weights_whatever_a_subclass_overrides(folder, trained):
    class OwnForward(OrdinalSegmenter):
        def forward(self, images):
            return self.pipeline(images)

    module = OwnForward(**TINY_MODEL, init_from=trained / "best.ckpt")
    fit(module, folder)
    after_first = module.network.head.weight.detach().clone()
    module.hparams.lr = 0  # as Lightning's Tuner sets it
    fit(module, folder)
    torch.testing.assert_close(module.network.head.weight, after_first)


def test_an_assigned_network_is_the_one_that_is_trained_tested_and_trained_again():
    batches = DataLoader([{"image": torch.rand(3, 20, 30), "mask": torch.randint(3, (20, 30))}])
    module = OrdinalSegmenter(ClassOrder.chain(3), **TINY_MODEL)
    module.network = mine = SmallNetwork()
    before = mine[0].weight.detach().clone()
    for _ in range(2):
        trainer = Trainer(max_epochs=2, accelerator="cpu", **QUIET)
        trainer.fit(module, batches, batches)
        trainer.test(module, batches, verbose=False)
    trainer.save_checkpoint("mine.ckpt")
    loaded = OrdinalSegmenter.load_from_checkpoint("mine.ckpt", network=SmallNetwork())
    assert torch.equal(loaded.network[0].weight, mine[0].weight)
    assert not torch.equal(before, mine[0].weight)
