"""The commands on an image at the limit of 400 million pixels, under a cap of 8 GB on their memory."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.measure import Row, duration, process, write_pairs
from benchmarks.predict import small_model

SIDE, CAP_GB = 20_000, 8

# The cap counts all memory that no file backs, as that of a container or a SLURM job does in the end.
CAPPED = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({CAP_GB} * 10**9,) * 2)
from ordseg.cli import main
assert main(sys.argv[1:]) == 0
"""


def write_largest(root):
    """A small pair, mirrored over and over, with a stripe across all its classes for decoding to mend."""
    for folder in ("images", "masks"):
        small = np.asarray(Image.open(root / folder / "0.png"))
        padding = [(0, SIDE - side) for side in small.shape[:2]] + [(0, 0)] * (small.ndim - 2)
        (root / "large" / folder).mkdir(parents=True)
        large = np.pad(small, padding, mode="symmetric")
        large[:, 1000:1100] = small.max()
        Image.fromarray(large).save(root / f"large/{folder}/a.png", compress_level=1)
    return root / "large"


def rows(device):
    with TemporaryDirectory() as folder:
        root = write_pairs(Path(folder), 8, (600, 800))
        checkpoint, large = f"--ckpt_path={small_model(root, '--data.size=128')}", write_largest(root)
        (root / "c.yaml").write_text("data: {classes: [a, b, c]}")
        masks, config = large / "predicted", f"--config={root / 'c.yaml'}"
        outputs = [f"--out={masks}", f"--overlays={large}/overlays", f"--probabilities={large}/probabilities"]
        commands = {
            "inspect": [large],
            "predict": [
                checkpoint,
                f"--images={large}/images",
                *outputs,
                "--assume=same_pixel_size",
                f"--device={device}",
            ],
            "evaluate": [masks, large / "masks", config, f"--images={large}/images", f"--out={large}/evaluated"],
            "test": [
                checkpoint,
                f"--data.root={large}",
                "--model.assume=[same_pixel_size]",
                "--trainer.devices=1",
                f"--out={large}/tested",
            ],
        }
        for name, args in commands.items():
            taken = process(CAPPED, name, *args)[0]
            yield Row(f"{name}, under a cap of {CAP_GB} GB", f"{SIDE}x{SIDE} RGB, K = 3", duration(taken), "", "")
