"""Time and memory at ten times the files, and at many times the pixels."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Row, command, duration, megabytes, process, write_pairs
from benchmarks.predict import small_model

LOAD = """
import sys, time
from ordseg.data import FolderDataModule
data = FolderDataModule(sys.argv[1], list("abc"), size=128, cache_gb=float(sys.argv[2]))
start = time.perf_counter()
data.setup("fit")
ready = time.perf_counter()
for batch in data.train_dataloader():
    pass
print(ready - start, time.perf_counter() - ready)
"""


def _row(what, title, large, small):
    memory = f"{megabytes(large[1])} against {megabytes(small[1])}"
    return Row(what, title, duration(large[0]), duration(small[0]), f"{large[0] / small[0]:.1f}x", memory)


def _load(root, cache_gb):
    _, peak, output = process(LOAD, root, cache_gb)
    return [(float(taken), peak) for taken in output[-1].split()]


def rows(device):
    with TemporaryDirectory() as folder:
        roots, title = (
            [write_pairs(Path(folder, str(n)), n, (150, 200), distinct=n) for n in (10_000, 1000)],
            "10,000 against 1,000 x 200x150",
        )
        yield _row("inspect", title, *(command("inspect", root) for root in roots))
        setups, epochs = zip(*(_load(root, 4) for root in roots), strict=True)
        yield _row("Checking and caching a data set", title, *setups)
        yield _row("An epoch's batches, cached", title, *epochs)
        yield _row("An epoch's batches, streamed", title, *(_load(root, 0)[1] for root in roots))

        checkpoint = small_model(write_pairs(Path(folder, "train"), 8, (600, 800)), "--data.crop=128")
        roots = [write_pairs(Path(folder, str(side)), 1, (side, side)) for side in (8000, 2530)]
        predict = ["predict", f"--ckpt_path={checkpoint}", f"--device={device}"]
        results = (command(*predict, f"--images={root}/images", f"--out={root}/out") for root in roots)
        yield _row("predict, with a sliding window", "8000x8000 against 2530x2530, K = 3", *results)
