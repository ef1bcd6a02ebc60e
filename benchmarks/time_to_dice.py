"""Wall time to a validation Dice: the config that ``ordseg inspect`` writes, against two training scripts.

This takes over an hour. With ``ORDSEG_RUNS`` set to a folder, the runs stay there and are not repeated.
"""

import json
import math
import os
import re
import shutil
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.measure import Row, command, duration, megabytes, process, real_data
from benchmarks.training import hardware

SETS = ("wbc", "axon-sem", "f3-seismic")

PLAIN_SECONDS = 600
PAPER_SECONDS = {"wbc": 720, "axon-sem": 660, "f3-seismic": 420}  # far short of converging: a lower bound


class Curve(NamedTuple):
    """The validations of a run, in seconds since its process began, and its peak memory."""

    points: list[tuple[float, float]]
    memory: int

    @property
    def end(self):
        return self.points[-1][0]

    def best(self, until=math.inf):
        return max((dice for seconds, dice in self.points if seconds <= until), default=0)

    def time_to(self, mark):
        return next((seconds for seconds, dice in self.points if dice >= mark), math.inf)


def measured(out, fit):
    """The curve of ``fit()``, which trains in a new process and writes into ``out``."""
    kept = out / "curve.json"
    if not kept.exists():
        shutil.rmtree(out, ignore_errors=True)
        wall, memory, _ = fit()
        history = json.loads((out / "history.json").read_text())
        around = wall - history[-1]["seconds"]  # starting and ending the process both count as starting it
        kept.write_text(json.dumps(Curve([(around + row["seconds"], row["val/dice"]) for row in history], memory)))
    return Curve(*json.loads(kept.read_text()))


def tested(out, test):
    if not (out / "metrics.json").exists():
        test()
    return json.loads((out / "metrics.json").read_text())["dice"]


def script(action, recipe, folder, device, seconds):
    code = "import sys; from benchmarks.plain import main; main(*sys.argv[1:])"
    return partial(process, code, action, recipe, folder / "config.yaml", folder / recipe, device.type, seconds)


def compare(name, folder, device):
    out = folder / "ordseg"
    options = f"--out={out}", *hardware(device)
    ours = measured(out, partial(command, "fit", f"--config={folder / 'config.yaml'}", *options))
    plain = measured(folder / "plain", script("fit", "plain", folder, device, PLAIN_SECONDS))
    paper = measured(folder / "paper", script("fit", "paper", folder, device, PAPER_SECONDS[name]))

    def race(what, rival, mark, late, bound=""):
        soon, memory = ours.time_to(mark), f"{megabytes(ours.memory)}; {megabytes(rival.memory)}"
        taken, ratio = (duration(soon), f"{bound}{late / soon:.3g}x sooner") if soon < math.inf else ("never", "")
        return Row(what, f"{name}, {mark:.2%}", taken, bound + duration(late), ratio, memory)

    def lead(what, mine, theirs):
        return Row(
            f"{what}, against a plain script", name, f"{mine:.1%}", f"{theirs:.1%}", f"{100 * (mine - theirs):+.1f}"
        )

    yield race("To a plain script's best Dice", plain, plain.best(), plain.time_to(plain.best()))
    level = fmean(dice for _, dice in plain.points[-10:])  # its best can be one lucky validation
    yield race("To the mean of its last ten validations", plain, level, plain.time_to(level))
    yield race("Past the best of the paper's recipe", paper, math.nextafter(paper.best(), 1), paper.end, "over ")
    for seconds in (60, 180, PLAIN_SECONDS):
        yield lead(f"Best validation Dice in {seconds} s", ours.best(seconds), plain.best(seconds))
    yield lead(
        "Test Dice",
        tested(out, partial(command, "test", f"--ckpt_path={out / 'best.ckpt'}", *options)),
        tested(folder / "plain", script("test", "plain", folder, device, PLAIN_SECONDS)),
    )


def rows(device):
    kept = os.environ.get("ORDSEG_RUNS")
    with nullcontext(kept) if kept else TemporaryDirectory() as runs:
        for name in SETS:
            if root := real_data(name):
                folder = Path(runs, device.type, name)
                if not (folder / "config.yaml").exists():
                    command("inspect", root, "--write-config", folder / "config.yaml")
                    text = (folder / "config.yaml").read_text()
                    (folder / "config.yaml").write_text(re.sub(r"size: \[.*?\]", "size: [128, 128]", text))
                yield from compare(name, folder, device)
