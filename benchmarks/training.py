"""Training through the real command, for the benchmarks that need a model."""

from pathlib import Path

from benchmarks.measure import command

CONFIGS = Path(__file__).parents[1] / "configs"
CHAINS = {"wbc": "wbc.yaml", "axon-sem": "axon.yaml", "f3-seismic": "f3-seismic.yaml"}


def fit(name, root, out, device, *options):
    """Fit a data set's own config. Returns the process's peak memory."""
    hardware = ["--trainer.accelerator=gpu", "--trainer.devices=1", "--trainer.precision=bf16-mixed"]
    hardware = hardware if device.type == "cuda" else ["--trainer.accelerator=cpu"]
    return command(
        "fit", f"--config={CONFIGS / CHAINS[name]}", f"--data.root={root}", f"--out={out}", *hardware, *options
    )[1]
