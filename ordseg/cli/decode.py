"""``ordseg decode``."""

from argparse import ArgumentParser
from pathlib import Path

from ordseg.cli.status import report_outcome
from ordseg.errors import OrdsegError


def run(parser: ArgumentParser, args: list[str]) -> None:
    """Parse the options and decode."""
    add = parser.add_argument
    add("scores", type=Path, metavar="SCORES", help="a .npy or .npz file of (K, ...) probabilities, or a folder")
    add("--config", type=Path, required=True, help="a config whose data section declares the classes and the rules")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the masks")
    add("--within_slices", action="store_true", help="in volumes, let any classes touch from one slice to the next")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--indices", action="store_true", help="write 0, 1, 2, ... and not the config's mask values")
    either("--by_value", action="store_true", help="the channels follow the mask values, and not the config's classes")
    options = parser.parse_args(args)
    if not options.scores.exists():
        raise OrdsegError(f"{options.scores}: no such file or folder")

    from ordseg.cli.config_classes import rules_in_config
    from ordseg.files.codes import LabelCodes
    from ordseg.files.configs import read_yaml
    from ordseg.files.probability_folders import decode_folder
    from ordseg.rules.rule_set import CONTACTS_ACROSS_SLICES
    from ordseg.rules.sentences import rule_lines

    rules, codes = rules_in_config(read_yaml(options.config))
    rules = rules.without([CONTACTS_ACROSS_SLICES]) if options.within_slices else rules
    by_value = sorted(range(len(rules.order)), key=lambda label: codes.classes[label][0])
    channels = by_value if options.by_value else sorted(by_value)
    print(f"Channels: {', '.join(rules.order.names[label] for label in channels)}")
    if channels != by_value:
        print("Note: that is not the order of the mask values. If the channels follow those, pass --by_value.")
    codes = LabelCodes.parse(range(len(rules.order))) if options.indices else codes
    outcome, rank = decode_folder(options.scores, options.out, rules, codes, channels)
    lines = rule_lines(rules, rank, {}) or ["  none, so each pixel gets its most probable class"]
    print("\n".join(["Rules:", *lines]))
    if CONTACTS_ACROSS_SLICES in rules.names(rank):
        print("Note: true masks with thick slices often have such contacts across them. If so, pass --within_slices.")
    report_outcome(outcome, options.out)
