"""Consistent decoding of real network output, and of pure noise."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Row, duration, megabytes, process, real_data, seconds
from benchmarks.training import CHAINS, fit
from ordseg import Predictor
from ordseg.functional import contact_surface, decode_consistent

CROSS_ENTROPY = "--trainer.callbacks=[]", "--model.dice_weight=0"
NOISE = """
import time, torch
from ordseg import ClassOrder
from ordseg.functional import contact_surface, decode_consistent
noise = torch.randn(1, 10, 1024, 1024).log_softmax(dim=1)
start = time.perf_counter()
labels = decode_consistent(noise)
print(time.perf_counter() - start)
assert contact_surface(labels, ClassOrder.chain(10)) == 0
"""


def of_checkpoint(name, root, checkpoint, device):
    predictor = Predictor.from_checkpoint(checkpoint, device=device)
    paths = sorted((root / "images").iterdir())
    outputs = [predictor.log_probs([predictor.prepare(path)]) for path in paths[:: max(3, len(paths) // 40)]]
    tiles = sum(output[0, 0].numel() for output in outputs) / 256**2
    before = sum(float(contact_surface(output.max(dim=1).indices, predictor.order)) for output in outputs)
    times = seconds(
        lambda: list(map(decode_consistent, outputs)), lambda: [each.max(dim=1) for each in outputs], repeats=3
    )
    return Row(
        "Decoding per 256x256 pixels, against argmax",
        f"{name}, CS {before / len(outputs):.1%} before",
        *(duration(each / tiles) for each in times),
        f"{times[0] / times[1]:.1f}x",
    )


def rows(device):
    for name in CHAINS:
        if root := real_data(name):
            with TemporaryDirectory() as out:
                fit(name, root, out, device, "--trainer.max_steps=300", *CROSS_ENTROPY)
                yield of_checkpoint(name, root, Path(out, "best.ckpt"), device)
    _, peak, (taken,) = process(NOISE)
    yield Row("Decoding pure noise", "1024x1024, K = 10", duration(float(taken)), "", "", megabytes(peak))
