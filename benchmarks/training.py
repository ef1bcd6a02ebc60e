"""What the benchmarks that train through the real command share."""


def hardware(device):
    """The options that put a run on one device."""
    gpu = ["--trainer.accelerator=gpu", "--trainer.devices=1", "--trainer.precision=bf16-mixed"]
    return gpu if device.type == "cuda" else ["--trainer.accelerator=cpu"]
