"""Predicting a folder, against the bare forward passes that it needs."""

import contextlib
import io
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.measure import Row, command, duration, megabytes, seconds, write_pairs
from ordseg import Predictor
from ordseg.inference.image_folders import Outputs, predict_folder


def small_model(root, *geometry):
    """A short fit, so that decoding meets a network's real output. Returns the checkpoint."""
    data = [f"--data.root={root}", "--data.classes=[a, b, c]", *geometry]
    command(
        "fit",
        *data,
        "--model.encoder_weights=null",
        "--trainer.max_steps=60",
        "--trainer.devices=1",
        "--trainer.limit_val_batches=1",
        f"--out={root}/run",
    )
    return root / "run/best.ckpt"


def against_forward(root, checkpoint, device):
    predictor, shapes = Predictor.from_checkpoint(checkpoint, device=device), []
    network = predictor.lead.network

    def whole():
        with contextlib.redirect_stderr(io.StringIO()):
            predict_folder(predictor, root / "images", Outputs(root / "out"))

    with network.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape)):
        whole()
    batches = {
        shape: torch.randn(shape, device=device).contiguous(memory_format=torch.channels_last) for shape in set(shapes)
    }

    @torch.inference_mode()
    def bare():
        for shape in shapes:
            network(batches[shape])

    return seconds(whole, bare, repeats=2)


def rows(device):
    for count, shape, geometry in ((150, (150, 200), "--data.size=[144, 192]"), (4, (900, 1300), "--data.crop=128")):
        with TemporaryDirectory() as folder:
            root = write_pairs(Path(folder), count, shape)
            checkpoint = small_model(root, geometry)
            whole, bare = against_forward(root, checkpoint, device)
            peak = command("predict", f"--ckpt_path={checkpoint}", f"--images={root}/images", f"--out={root}/out")[1]
        title = f"{count} x {shape[1]}x{shape[0]}"
        yield Row(
            "Predicting a folder, against forward passes",
            title,
            duration(whole),
            duration(bare),
            f"{whole / bare:.2f}x",
            megabytes(peak),
        )
