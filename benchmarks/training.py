"""Training through the real command, for the benchmarks that need a model."""

from pathlib import Path

from benchmarks.measure import command

CONFIGS = Path(__file__).parents[1] / "configs"
CHAINS = {"wbc": "wbc.yaml", "axon-sem": "axon.yaml", "f3-seismic": "f3-seismic.yaml"}


def hardware(device):
    """The options that put a run on one device."""
    gpu = ["--trainer.accelerator=gpu", "--trainer.devices=1", "--trainer.precision=bf16-mixed"]
    return gpu if device.type == "cuda" else ["--trainer.accelerator=cpu"]


def fit(name, root, out, device, *options):
    """Fit a data set's own config."""
    config = f"--config={CONFIGS / CHAINS[name]}"
    command("fit", config, f"--data.root={root}", f"--out={out}", *hardware(device), *options)
