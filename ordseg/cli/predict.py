"""``ordseg predict``."""

import re
from argparse import ArgumentParser
from pathlib import Path

from ordseg.cli.model_options import add_model_options, model_arguments
from ordseg.cli.startup import importing_torch
from ordseg.cli.status import report_outcome
from ordseg.errors import OrdsegError


def run(parser: ArgumentParser, args: list[str]) -> None:
    """Parse the options and predict."""
    add = parser.add_argument
    add("--ckpt_path", type=Path, nargs="+", action="extend", required=True, help="several make an ensemble")
    add("--images", type=Path, required=True, help="an image, a folder, or a pattern such as 'new/*/scan.tif'")
    add("--out", type=Path, required=True, help="the folder for the masks")
    add("--overlays", type=Path, metavar="DIR", help="also write the images, tinted by class")
    add("--probabilities", type=Path, metavar="DIR", help="also write (K, H, W) float16 .npy files")
    add("--indices", action="store_true", help="write 0, 1, 2, ... and not the training masks' values")
    add("--flips", action="store_true", help="test-time augmentation, with the flips that training used")
    add(
        "--assume",
        nargs="+",
        choices=("same_values", "same_field", "same_pixel_size"),
        help="what holds for images whose values or sizes are unlike those of training",
    )
    add("--device", help="such as cpu or cuda:1; default: a GPU if there is one")
    add_model_options(parser)
    options = parser.parse_args(args)
    if not (options.images.exists() or re.search(r"[*{]", str(options.images))):
        raise OrdsegError(f"{options.images}: no such file or folder")

    with importing_torch():
        from ordseg.inference import Predictor
        from ordseg.inference.image_folders import Outputs, predict_folder

    predictor = Predictor.from_checkpoint(
        options.ckpt_path, device=options.device, flips=options.flips, assume=options.assume, **model_arguments(options)
    )
    print(predictor.lead.enforcement)
    outputs = Outputs(options.out, options.overlays, options.probabilities, options.indices)
    report_outcome(predict_folder(predictor, options.images, outputs), options.out)
