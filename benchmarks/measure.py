"""Clocks, memory gauges and test inputs."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch.profiler import ProfilerActivity, profile


class Row(NamedTuple):
    what: str
    input: str
    ours: str
    baseline: str
    ratio: str
    memory: str = ""


def seconds(*functions, repeats=7):
    """The median time of each function after a warm-up. They take turns, so that drift hits all alike."""
    times = [[] for _ in functions]
    for _ in range(repeats + 1):
        for function, taken in zip(functions, times, strict=True):
            start = time.perf_counter()
            function()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]


def duration(value):
    return f"{1000 * value:.3g} ms" if value < 1 else f"{value:.3g} s"


def megabytes(value):
    return f"{value / 2**20:,.0f} MB"


def tensor_peak(function, device):
    """The most bytes of tensors that a call holds at once."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function()
        return torch.cuda.max_memory_allocated() - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recorded:
        function()
    events = [event for event in recorded.profiler.kineto_results.events() if event.name() == "[memory]"]
    return np.cumsum([0, *(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))]).max()


# A child's own ru_maxrss starts from its parent's size, so it reports the kernel's high-water mark itself.
_REPORT_PEAK = (
    "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"
)


def process(code, *args):
    """The wall time, the peak resident bytes and the output of Python code in a new process. Linux only."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", f"{_REPORT_PEAK}\n{code}", *map(str, args)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    *output, peak = done.stdout.splitlines()
    return time.perf_counter() - start, 1024 * int(peak), output


def command(*args):
    """The same for an ``ordseg`` command line."""
    return process("from ordseg.cli import main; raise SystemExit(main())", *args)


def autocast(device):
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")


def real_data(name):
    """A data set below ``ORDSEG_DATA``, or None."""
    path = Path(os.environ.get("ORDSEG_DATA", "data"), name)
    if not path.is_dir():
        print(f"Skipped {name}: set ORDSEG_DATA to a folder that holds it.", file=sys.stderr)
    return path if path.is_dir() else None


def terraces(shape, classes, seed=0):
    """Smooth, nested labels."""
    coarse = gaussian_filter(np.random.default_rng(seed).normal(size=(24, 24)), 3).astype(np.float32)
    height = np.asarray(Image.fromarray(coarse).resize(shape[::-1], Image.Resampling.BICUBIC))
    return np.digitize(height, np.linspace(coarse.min(), coarse.max(), classes + 1)[1:-1]).astype(np.uint8)


def logits_and_target(batch, classes, shape, device):
    """What a half-trained network might put out."""
    target = torch.tensor(np.stack([terraces(shape, classes, seed) for seed in range(batch)])).long()
    logits = 4 * torch.eye(classes)[target].movedim(-1, 1).contiguous() + torch.randn(batch, classes, *shape)
    return logits.to(device), target.to(device)


def write_pairs(root, count, shape, classes=3, distinct=50):
    """Noisy RGB PNGs and index masks. Beyond ``distinct``, files are hard links, which only a cache gains from."""
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        image, mask = (root / folder / f"{number}.png" for folder in ("images", "masks"))
        if number >= distinct:
            for path in (image, mask):
                path.hardlink_to(path.with_stem(str(number % distinct)))
            continue
        labels = terraces(shape, classes, number)
        noise = np.random.default_rng(number).integers(0, 24, (*shape, 3), dtype=np.uint8)
        Image.fromarray(noise + (labels * np.uint8(220 // classes))[..., None]).save(image, compress_level=1)
        Image.fromarray(labels).save(mask)
    return root
