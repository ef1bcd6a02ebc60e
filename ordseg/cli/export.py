"""``ordseg export``."""

from argparse import ArgumentParser
from pathlib import Path

from ordseg.cli.model_options import add_model_options, model_arguments
from ordseg.errors import OrdsegError


def run(parser: ArgumentParser, args: list[str]) -> None:
    """Parse the options and export."""
    parser.add_argument("--ckpt_path", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="the .onnx file to write")
    add_model_options(parser)
    options = parser.parse_args(args)
    if options.out.suffix.lower() != ".onnx":
        raise OrdsegError(f"--out {options.out} must end in .onnx")

    from ordseg.inference.onnx_export import export_onnx
    from ordseg.module import load_module

    export_onnx(load_module(options.ckpt_path, **model_arguments(options)), options.out)
    print(f"Wrote {options.out}")
