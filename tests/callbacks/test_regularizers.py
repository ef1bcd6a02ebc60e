import pytest
import torch
from lightning import LightningModule, Trainer
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from ordseg import ClassOrder
from ordseg.callbacks import CSDT, CSNP, O2, CriticalPixels, Prediction, Regularizer, ordinal_loss
from ordseg.callbacks.balance import MAX_WEIGHT
from ordseg.errors import OrdsegError
from ordseg.functional import csdt_loss, csnp_loss, o2_loss
from ordseg.functional.heads import Head
from tests.helpers import QUIET
from tests.user_code import Entropy

ORDER = ClassOrder.chain(4)
LOGITS = 2 * torch.randn(2, 4, 6, 9, generator=torch.Generator().manual_seed(0))
TARGET = torch.randint(4, (2, 6, 9), generator=torch.Generator().manual_seed(1))


class Foreign(LightningModule):
    """Not ours: its logits are its parameters."""

    def __init__(self, lr=0.0, target=TARGET):
        super().__init__()
        self.logits, self.lr, self.target, self.losses = torch.nn.Parameter(LOGITS.clone()), lr, target, []

    def training_step(self, batch):
        self.losses.append(ordinal_loss(self, self.logits * 1, self.target, ORDER))
        return self.losses[-1]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)


def fit(module, callbacks, epochs=1, ckpt_path=None):
    trainer = Trainer(max_epochs=epochs, callbacks=callbacks, accelerator="cpu", **QUIET)
    trainer.fit(module, DataLoader(range(5)), ckpt_path=ckpt_path)
    return trainer


def test_a_foreign_module_gets_cross_entropy_plus_each_weighted_term():
    module, probs = Foreign(), LOGITS.softmax(dim=1)
    trainer = fit(module, [O2(2), CSNP(10), CSDT(3), CSDT(0.5, form="distance"), Entropy(0.1)])
    terms = 2 * o2_loss(probs, TARGET) + 10 * csnp_loss(probs) + 3 * csdt_loss(probs)
    terms += 0.5 * csdt_loss(probs, form="distance") - 0.1 * (probs * probs.log()).sum(dim=1).mean()
    torch.testing.assert_close(module.losses[0], cross_entropy(LOGITS, TARGET) + terms)
    assert len([name for name in trainer.callback_metrics if name.startswith("weight/")]) == 5


def test_the_weight_warms_up():
    module = Foreign()
    fit(module, [CSNP(8, warmup_steps=4)])
    weights = (torch.stack(module.losses) - cross_entropy(LOGITS, TARGET)) / csnp_loss(LOGITS.softmax(dim=1))
    assert weights.tolist() == pytest.approx([0, 2, 4, 6, 8], abs=1e-3)


def test_auto_keeps_the_gradient_at_its_share():
    logits = LOGITS.clone().requires_grad_()
    base, term = (
        torch.autograd.grad(f(logits), logits)[0].norm()
        for f in (lambda z: cross_entropy(z, TARGET), lambda z: csnp_loss(z.softmax(dim=1)))
    )
    weight = fit(Foreign(), [CSNP(share=0.3, max_weight=1e4)]).callback_metrics["weight/csnp"]
    assert weight == pytest.approx(float(0.3 * base / term), rel=1e-4)


@pytest.mark.parametrize(("scale", "expected"), [(0, 0), (1e-12, MAX_WEIGHT)])
def test_auto_is_finite_for_a_term_with_little_or_no_gradient(scale, expected):
    class Faint(Regularizer):
        def term(self, prediction):
            return scale * prediction.probs[:, 0].mean()

    assert fit(Foreign(), [Faint()]).callback_metrics["weight/faint"] == expected


def test_csnp_has_a_low_cap_of_its_own():
    assert fit(Foreign(), [CSNP(share=100)]).callback_metrics["weight/csnp"] == 10


def test_auto_survives_a_resume(tmp_path):
    def callbacks():
        return [CSDT(), CSDT(form="distance")]

    whole, resumed = Foreign(lr=20), Foreign(lr=20)
    fit(whole, callbacks(), epochs=4)
    fit(Foreign(lr=20), callbacks(), epochs=2).save_checkpoint(tmp_path / "half.ckpt", weights_only=False)
    fit(resumed, callbacks(), epochs=4, ckpt_path=tmp_path / "half.ckpt")
    assert torch.equal(resumed.logits, whole.logits)


def test_unlabelled_pixels_feed_only_the_terms_that_need_no_labels():
    module = Foreign(target=torch.full_like(TARGET, 254))
    fit(module, [O2(1), CriticalPixels(1), CSNP(1)])
    torch.testing.assert_close(module.losses[0], csnp_loss(LOGITS.softmax(dim=1)))


def test_critical_pixels_are_the_two_sides_of_a_forbidden_contact():
    logits, target = 3 * torch.eye(4)[[0, 0, 2, 3]].T[None, :, None], torch.tensor([[[1, 1, 2, 2]]])
    expected = cross_entropy(logits, target, reduction="none")[0, 0, 1:3].sum() / 4
    torch.testing.assert_close(CriticalPixels().term(Prediction.of(logits, target, Head(ORDER))), expected)


@pytest.mark.parametrize("options", [{"weight": -1}, {"weight": "big"}, {"warmup_steps": -1}, {"form": "x"}])
def test_wrong_options_are_refused(options):
    with pytest.raises(OrdsegError, match=next(iter(options))):
        CSDT(**options)
