"""``ordseg evaluate``."""

import json
import sys
from argparse import ArgumentParser
from pathlib import Path

from ordseg.errors import OrdsegError


def run(parser: ArgumentParser, args: list[str]) -> None:
    """Parse the options and score the masks."""
    add = parser.add_argument
    add("predictions", type=Path, metavar="PRED_DIR")
    add("truth", type=Path, metavar="TRUTH_DIR", help="a folder, a pattern of its files, or a COCO file")
    add("--config", type=Path, required=True, help="a config whose data section declares the classes")
    add("--json", action="store_true", help="print all the scores as JSON")
    add("--out", type=Path, metavar="DIR", help="write metrics.json, per_image.csv and report.html")
    add("--images", type=Path, metavar="DIR", help="the images, to show in the report")
    add("--indices", action="store_true", help="the predictions hold 0, 1, 2, ... and not the truth's values")
    add("--pixel_size", type=float, help="the length of a pixel, for surface distances (default: the config's, or 1)")
    add("--score_predictions", action="store_true", help="let the truth be masks that ordseg has predicted")
    add("--no-surfaces", action="store_true", help="skip the surface distances, which take most of the time")
    options = parser.parse_args(args)

    from ordseg.cli.config_classes import data_arguments, rules_in_config
    from ordseg.files.codes import LabelCodes
    from ordseg.files.configs import read_yaml
    from ordseg.files.ownership import check_replaceable
    from ordseg.report.evaluation import Evaluation
    from ordseg.report.mask_folders import evaluate_folders
    from ordseg.report.page import METRICS, RESULTS, format_scores, write_results

    if options.out and (options.out / METRICS).exists():
        raise OrdsegError(f"{options.out} already holds a {METRICS}; choose a new --out")
    check_replaceable(options.out / name for name in RESULTS if options.out)
    config = read_yaml(options.config)
    rules, codes = rules_in_config(config)
    pixel_size = config.get("pixel_size", 1.0) if options.pixel_size is None else options.pixel_size
    evaluation = Evaluation(rules, None if options.no_surfaces else pixel_size, pictures=bool(options.out))
    predicted_codes = LabelCodes.parse(range(len(rules.order))) if options.indices else codes
    for note in evaluate_folders(
        evaluation,
        options.predictions,
        predicted_codes,
        options.truth,
        codes,
        options.images,
        options.score_predictions,
        data_arguments(config).get("threshold"),
        data_arguments(config).get("masks"),
    ):
        print(f"Note: {note}", file=sys.stderr)
    scores = evaluation.scores()
    if options.out:
        write_results(options.out, evaluation, scores)
    print(json.dumps(scores, indent=2) if options.json else f"{len(evaluation.rows)} masks\n{format_scores(scores)}")
