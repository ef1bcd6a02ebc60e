"""A wrong input gives an error, never a number."""

import pytest
import torch
from lightning import Trainer
from torch.nn.functional import one_hot
from torch.utils.data import DataLoader, TensorDataset

from ordseg import ClassOrder, OrdinalSegmenter
from ordseg import functional as maths
from ordseg.callbacks import CSNP, PictureLogger
from ordseg.decoding import decode
from ordseg.errors import OrdsegError
from ordseg.metrics import ContactSurface, SegmentationScores
from tests.helpers import QUIET
from tests.user_code import SmallNetwork

ORDER = ClassOrder.chain(3)
LOGITS = torch.randn(2, 3, 9, 14, generator=torch.Generator().manual_seed(0))
PROBS, LABELS, TARGET = LOGITS.softmax(dim=1), LOGITS.argmax(dim=1), LOGITS.flip(2).argmax(dim=1)
LOSSES = {
    "o2": maths.o2_loss,
    "csnp": lambda probs, target, **options: maths.csnp_loss(probs, **options),
    "csdt": lambda probs, target, **options: maths.csdt_loss(probs, **options),
    "soft dice": maths.soft_dice_loss,
}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("wrong", [LOGITS, PROBS.log()], ids=["logits", "log-probabilities"])
def test_a_loss_takes_only_probabilities(loss, wrong):
    with pytest.raises(OrdsegError, match="expected probabilities"):
        loss(wrong, TARGET)
    assert loss(PROBS, TARGET, validate_args=False) == loss(PROBS, TARGET)


@pytest.mark.parametrize("wrong", [LOGITS, PROBS])
def test_cross_entropy_takes_only_log_probabilities(wrong):
    with pytest.raises(OrdsegError, match="expected log-probabilities"):
        maths.cross_entropy(wrong, TARGET)


@pytest.mark.parametrize(
    ("loss", "scores"), [(maths.o2_loss, PROBS), (maths.soft_dice_loss, PROBS), (maths.cross_entropy, PROBS.log())]
)
def test_a_target_may_be_bytes_or_have_a_channel_but_no_label_beyond_the_classes(loss, scores):
    assert loss(scores, TARGET.byte()) == loss(scores, TARGET[:, None]) == loss(scores, TARGET)
    with pytest.raises(OrdsegError, match="label 3 is neither"):
        loss(scores, TARGET + 1)


def test_decoding_takes_no_probabilities():
    for decoder in (lambda: maths.decode_consistent(PROBS), lambda: decode(PROBS[0].numpy(), ORDER)):
        with pytest.raises(OrdsegError, match="these are probabilities"):
            decoder()


def test_labels_with_a_channel_axis_are_pictures():
    expected = ContactSurface(ORDER)(LABELS)
    assert (
        ContactSurface(ORDER)(LABELS[:, None], TARGET[:, None])
        == ContactSurface(ORDER)(PROBS, TARGET[:, None])
        == expected
    )
    assert maths.contact_surface(LABELS[:, None], ORDER) == expected


@pytest.mark.parametrize("axis", [1, -1])
def test_one_hot_labels_are_refused(axis):
    labels = one_hot(LABELS).movedim(-1, axis)
    for score in (
        ContactSurface(ORDER),
        lambda x: SegmentationScores(ORDER)(x, x),
        lambda x: maths.contact_surface(x, ORDER),
    ):
        with pytest.raises(OrdsegError, match="one-hot"):
            score(labels)


@pytest.mark.parametrize("metric", [SegmentationScores, ContactSurface])
def test_a_prediction_may_not_decline_its_wrong_pixels(metric):
    with pytest.raises(OrdsegError, match="give each a class"):
        metric(ORDER)(LABELS.masked_fill(LABELS != TARGET, 255), TARGET)


def test_scores_with_nan_are_refused():
    with pytest.raises(OrdsegError, match="NaN"):
        SegmentationScores(ORDER)(PROBS * torch.nan, TARGET)


@pytest.mark.parametrize("masks", [TARGET, TARGET[:, None].byte()], ids=["plain", "bytes with a channel"])
def test_a_loader_may_give_pairs(masks):
    results = []
    for samples in (TensorDataset(PROBS, masks), [{"image": x, "mask": y} for x, y in zip(PROBS, TARGET, strict=True)]):
        torch.manual_seed(0)
        module, batches = OrdinalSegmenter(ORDER, network=SmallNetwork()), DataLoader(samples, 2)
        trainer = Trainer(max_epochs=2, accelerator="cpu", callbacks=[CSNP(), PictureLogger()], **QUIET)
        trainer.fit(module, batches, batches)
        results.append((trainer.test(module, batches, verbose=False), trainer.predict(module, batches)[0].tolist()))
        assert module.pipeline.input_range is not None
    assert results[0] == results[1]
