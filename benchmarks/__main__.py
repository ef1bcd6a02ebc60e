"""``python -m benchmarks [NAME ...]`` prints the rows of docs/performance.md."""

import argparse
import logging
import warnings
from importlib import import_module

import torch

NAMES = ("losses", "metrics", "decoding", "steps", "predict", "files", "startup", "scaling", "limits", "time_to_dice")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; default: all")
    parser.add_argument("--device", default="cpu", help="cuda also switches to bf16")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        print("Skipped: there is no CUDA device.")
        return
    warnings.simplefilter("ignore")
    name = torch.cuda.get_device_name() if options.device != "cpu" else f"CPU, {torch.get_num_threads()} threads"
    print(f"{name}, torch {torch.__version__}\n")
    print("| What | Input | ordseg | Baseline | Ratio | Peak memory |\n| --- | --- | --- | --- | --- | --- |")
    for name in options.names or NAMES:
        benchmark = import_module(f"benchmarks.{name}")
        logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
        for row in benchmark.rows(torch.device(options.device)):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
