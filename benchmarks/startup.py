"""How soon the command answers."""

from benchmarks.measure import Row, command, duration, megabytes, process, seconds


def rows(device):
    ours, theirs = seconds(lambda: command("--help"), lambda: process("import lightning"), repeats=2)
    peak = megabytes(command("--help")[1])
    yield Row(
        "ordseg --help, against import lightning", "", duration(ours), duration(theirs), f"{ours / theirs:.3f}x", peak
    )
