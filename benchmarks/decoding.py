"""Decoding real network output against its forward pass, and the worst inputs against that of smp's Unet."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import segmentation_models_pytorch as smp
import torch
from torch.nn.functional import interpolate

from benchmarks.measure import Row, command, duration, real_data, seconds
from benchmarks.training import hardware
from ordseg import ClassOrder, Predictor
from ordseg.data import FolderDataModule
from ordseg.decoding import Rules, Stack, decode
from ordseg.files.configs import read_yaml

SETS = ("wbc", "axon-sem", "f3-seismic", "muscle-us")
CHAIN = Rules.of_order(ClassOrder.chain(10))
HARD_RULES = {
    "chain of 3": Rules.of_order(ClassOrder.chain(3)),
    "chain of 10": CHAIN,
    "ring of 10": Rules.of_order(ClassOrder.chain(10, allow=[(0, 9)])),
    "tree of 10, with pieces": replace(
        Rules.of_order(ClassOrder.from_edges(10, [((k - 1) // 2, k) for k in range(1, 10)])), pieces=((1, 1), (4, 2))
    ),
    "stack of 10": replace(CHAIN, stack=Stack(tuple(range(10)), max_steps=(None, None, 2))),
}


def of_run(name, config, checkpoint, device):
    predictor = Predictor.from_checkpoint(checkpoint, device=device)
    data = FolderDataModule(**{key: value for key, value in read_yaml(config)["data"].items() if key != "augment"})
    data.setup("test")
    records = data.splits.records["test"]
    images = [predictor.prepare(record.pair.image) for record in records[:: 1 + len(records) // 40]]
    outputs = [predictor.log_probs([image]) for image in images]
    exact = np.mean([predictor.decode(output)[0].exact for output in outputs])
    times = seconds(
        lambda: list(map(predictor.decode, outputs)),
        lambda: [predictor.log_probs([each]) for each in images],
        repeats=5,
    )
    return Row(
        "Decoding an image, against its forward pass",
        f"{name}, {exact:.0%} exact",
        *(duration(each / len(images)) for each in times),
        f"{times[0] / times[1]:.0%}",
    )


def worst_case(title, rules, side, device):
    """The slowest of noise whose grains are 1, 4 and 32 pixels wide, at two degrees of confidence."""
    network = smp.Unet("resnet18", encoder_weights=None, classes=len(rules.order)).eval().to(device)
    grains = (torch.randn(1, len(rules.order), side // grain, side // grain) for grain in (1, 4, 32))
    fields = [interpolate(each, side, mode="bilinear")[0].numpy() for each in grains]
    runs = [partial(decode, confidence * field, rules) for field in fields for confidence in (1, 20)]
    with torch.inference_mode():
        forward, *times = seconds(partial(network, torch.rand(1, 3, side, side, device=device)), *runs, repeats=1)
    return Row(
        "Decoding the worst noise, against smp's Unet",
        f"{side}x{side}, {title}",
        duration(max(times)),
        duration(forward),
        f"{max(times) / forward:.1f}x",
    )


def rows(device):
    for name in SETS:
        if root := real_data(name):
            with TemporaryDirectory() as out:
                config, run = Path(out, "config.yaml"), Path(out, "run")
                command("inspect", root, f"--write-config={config}")
                command("fit", f"--config={config}", f"--out={run}", *hardware(device))
                yield of_run(name, config, run / "best.ckpt", device)
    torch.manual_seed(0)
    for side in (64, 256, 1024):
        for title, rules in HARD_RULES.items():
            yield worst_case(title, rules, side, device)
