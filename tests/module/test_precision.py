import pytest
import torch
from lightning import Trainer

from ordseg import ClassOrder, OrdinalSegmenter
from ordseg.callbacks import CSDT, CSNP, O2, CriticalPixels
from ordseg.functional.heads import HEADS, create_head
from tests.helpers import QUIET, photo, read_json, rings

needs_gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
ORDER = ClassOrder.chain(3)


class Pointwise(torch.nn.Linear):
    def forward(self, images):
        return super().forward(images.movedim(1, -1)).movedim(-1, 1)


def step(head, device, dtype, size=1024):
    """One step's terms and gradient, under autocast and a loss scale as Lightning applies them."""
    torch.manual_seed(0)
    module = OrdinalSegmenter(ORDER, network=Pointwise(3, create_head(head, ORDER).channels), head=head).to(device)
    callbacks = [O2(), CSNP(), CSDT(), CSDT(form="distance"), CriticalPixels()]
    module.trainer = Trainer(callbacks=callbacks, accelerator="cpu", **QUIET)
    module.trainer.training, module.log_dict = True, lambda *args, **kwargs: None
    labels = rings(shape=(size, size))
    image = torch.tensor(photo(labels, noise=60)).permute(2, 0, 1)[None] / 40 - 3
    batch, scale = {"image": image.to(device), "mask": torch.tensor(labels)[None].to(device)}, 2.0**14

    def run():
        with torch.autocast(device, dtype, enabled=dtype is not None):
            terms = module.training_step(batch, 0)
        (terms["loss"] * scale).backward()
        return torch.stack(list(terms.values())).detach(), module.network.weight.grad / scale

    return run


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("head", HEADS)
def test_mixed_precision_is_finite_and_close_to_float32_at_1024(head, device):
    exact_terms, exact_gradient = step(head, device, None)()
    for dtype in (torch.bfloat16, torch.float16):
        terms, gradient = step(head, device, dtype)()
        torch.testing.assert_close(terms, exact_terms, rtol=0.03, atol=1e-3)
        assert (gradient - exact_gradient).norm() < 0.1 * exact_gradient.norm()


@pytest.mark.parametrize("head", [pytest.param(head, marks=needs_gpu) for head in HEADS])
def test_a_step_never_waits_for_the_gpu(head):
    run = step(head, "cuda", torch.bfloat16, 128)
    run()
    torch.cuda.set_sync_debug_mode("error")
    try:
        terms, _ = run()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert terms.isfinite().all()


@pytest.mark.parametrize(
    "options",
    [
        ["--trainer.precision=bf16-mixed"],
        pytest.param(
            ["--trainer.precision=bf16-mixed", "--trainer.accelerator=gpu", "--model.compile=true"], marks=needs_gpu
        ),
        pytest.param(["--trainer.precision=16-mixed", "--trainer.accelerator=gpu"], marks=needs_gpu),
    ],
)
def test_train_in_mixed_precision(ordseg, config, options):
    limits = ["--trainer.devices=1", "--trainer.max_epochs=25"]
    ordseg("train", "--config", config, "--out=run", "--trainer.callbacks+=CSDT", *limits, *options)
    assert read_json("run/metrics.json")["dice"] > 0.85
