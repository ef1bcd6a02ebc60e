"""Small data sets and configs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import log_softmax

REPOSITORY = Path(__file__).parents[1]
CLASSES = {"background": 0, "ring": 128, "core": 255}
GREYS = np.array([0, 128, 255], dtype=np.uint8)
TINY_MODEL = {"arch": "paper-unet", "arch_kwargs": {"width": 4}}
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}


def rings(seed=0, shape=(40, 56)):
    random = np.random.default_rng(seed)
    centre = random.uniform(0.4, 0.6, len(shape)) * shape
    radius = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1) / min(shape)
    return (radius < 0.38).astype(np.uint8) + (radius < random.uniform(0.15, 0.22))


def occluded(seed):
    """An eyelid covers the top, so background really touches the core."""
    labels = rings(seed)
    labels[:19] = 0
    return labels


def photo(labels, seed=0, noise=12):
    colours = np.array([[40, 60, 90], [150, 90, 70], [110, 200, 160], [220, 220, 40]])
    values = colours[labels % 4] + np.random.default_rng(seed).normal(0, noise, (*labels.shape, 3))
    return values.clip(0, 255).astype(np.uint8)


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(path, **options)
    return path


def write_folder(root, count=15, labels=rings, values=GREYS):
    for number in range(count):
        truth = labels(number)
        save(root / "images" / f"{number:03d}.png", photo(truth, number))
        save(root / "masks" / f"{number:03d}.png", values[truth])
    return root


def write_yaml(path, values):
    path.write_text(yaml.safe_dump(values, sort_keys=False))
    return path


def tiny_config(root, **data):
    values = {
        "data": {"root": str(root), "classes": CLASSES, "size": [32, 48], "batch_size": 4} | data,
        "model": TINY_MODEL,
        "trainer": {"max_epochs": 2, "enable_progress_bar": False, "accelerator": "cpu"},
    }
    return write_yaml(root / "tiny.yaml", values)


def read_json(path):
    return json.loads(Path(path).read_text())


def start(*args, **environment):
    """The real command in a process of its own."""
    command = [sys.executable, "-m", "ordseg", *map(str, args)]
    env = os.environ | {"PYTHONPATH": str(REPOSITORY)} | environment
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process):
    try:
        output = process.communicate(timeout=240)[0]
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output


def layers(seed, shape=(90, 140), fluid=False):
    """Four wavy layers with 0 above and below. In every third mask, the second thins to nothing in a pit."""
    random, x = np.random.default_rng(seed), np.linspace(0, 1, shape[1])
    pit = np.clip(np.abs(x - random.uniform(0.3, 0.7)) * 8 - (0.5 if seed % 3 == 0 else -0.5), 0, 1)
    thickness = [depth * (1 + 0.2 * np.sin(6 * x + random.uniform(0, 6))) for depth in (5, 10, 14, 6)]
    thickness[1] *= pit
    top = random.uniform(15, 30) + 6 * np.sin(4 * x + random.uniform(0, 6))
    surfaces = top + np.cumsum([0 * x, *thickness], axis=0)
    labels = ((np.arange(shape[0])[:, None, None] >= surfaces).sum(axis=1) % 5).astype(np.uint8)
    if fluid and seed % 2:
        rows, columns = np.indices(shape)
        column = random.integers(20, shape[1] - 20)
        labels[np.hypot((rows - surfaces[2, column] - seed % 7) / 5, (columns - column) / 12) < 1] = 5
    return labels


def softened(labels, num_classes, seed=0, blur=1.0, noise=0.0):
    """The log-probabilities of a good network: the true mask, blurred, with smooth noise on the logits."""
    random, along_image = np.random.default_rng(seed), range(1, labels.ndim + 1)
    probs = gaussian_filter(np.moveaxis(np.eye(num_classes)[labels], -1, 0), blur, axes=along_image)
    wobble = gaussian_filter(random.normal(size=probs.shape), 1.5, axes=along_image)
    return log_softmax(np.log(probs + 1e-3) + noise * wobble / wobble.std(), axis=0).astype(np.float32)
