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

    from ordseg.files.ownership import check_replaceable

    check_replaceable([options.out])

    from ordseg.inference.onnx_export import export_onnx
    from ordseg.module import load_module
    from ordseg.pipeline import pipeline_of

    module = load_module(options.ckpt_path, **model_arguments(options))
    export_onnx(module, options.out)
    print(f"Wrote {options.out}")
    pipeline = pipeline_of(module)
    if pipeline.input_range is not None and not (pipeline.spec.pixels or pipeline.spec.loader_normalization):
        low, high = pipeline.input_range.tolist()
        print(
            f"It takes what your loader gave, values from {low:g} to {high:g}. For it to take the files' own values, "
            "export it with --scale, --mean and --std."
        )
