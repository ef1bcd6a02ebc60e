"""``ordseg inspect`` and ``evaluate``, against a script that only reads the same files."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Row, command, duration, megabytes, process, write_pairs

DECODE = """
import sys, pathlib, numpy, PIL.Image
for folder in sys.argv[1:]:
    for path in pathlib.Path(folder).iterdir():
        numpy.asarray(PIL.Image.open(path))
"""


def rows(device):
    for shape in ((150, 200), (480, 640)):
        with TemporaryDirectory() as folder:
            root = write_pairs(Path(folder), 1000, shape, classes=4)
            (root / "c.yaml").write_text("data: {classes: [a, b, c, d]}")
            (root / "guesses").mkdir()
            for number in range(1000):
                (root / f"guesses/{number}.png").hardlink_to(root / f"masks/{(number + 1) % 50}.png")
            evaluate = ["evaluate", root / "guesses", root / "masks", f"--config={root / 'c.yaml'}"]
            cases = {
                "inspect": (["inspect", root], "images"),
                "evaluate": ([*evaluate, "--no-surfaces"], "guesses"),
                "evaluate with surface distances": (evaluate, "guesses"),
            }
            for what, (args, other) in cases.items():
                (taken, peak, _), plain = command(*args), process(DECODE, root / other, root / "masks")[0]
                title = f"1,000 x {shape[1]}x{shape[0]}"
                yield Row(
                    f"{what}, against reading",
                    title,
                    duration(taken),
                    duration(plain),
                    f"{taken / plain:.1f}x",
                    megabytes(peak),
                )
