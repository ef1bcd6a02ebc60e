"""``ordseg inspect``."""

import json
import re
from argparse import ArgumentParser
from pathlib import Path

from ordseg.cli.startup import importing


def run(parser: ArgumentParser, args: list[str]) -> None:
    """Parse the options and inspect the folder."""
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="the folder, usually with images/ and masks/ in it")
    add("--write-config", type=Path, metavar="FILE", help="write a config for ordseg train")
    add("--report", type=Path, metavar="FILE", help="write a page that shows a few images with their labels")
    add("--json", action="store_true", help="print the findings as JSON")
    add("--order", nargs="+", metavar="CLASS", help="the chain, outermost first: 0 128 255, or background=0 cell=1+2")
    add("--ignore", nargs="+", metavar="VALUE", help="the mask values to ignore, or none")
    add("--images", action="append", metavar="WHERE", help="a folder below DATA, or a pattern such as 'raw/{case}.tif'")
    add("--masks", action="append", metavar="WHERE", help="likewise, such as 'GT/{case}_{class}.png', or a COCO file")
    add("--threshold", type=float, metavar="SHARE", help="cut soft maps at this share of their highest value")
    add("--index", metavar="FILE", help="a table of stem, split and group, if not DATA/index.csv")
    add("--group_by", metavar="HOW", help="what keeps images in one split: name, given, or a column of the index")
    options = parser.parse_args(args)

    with importing():
        from ordseg.catalog.data_folder import read_folder
        from ordseg.catalog.group_column import AUTO
        from ordseg.catalog.inspection import inspect_folder
        from ordseg.files.ownership import check_replaceable
        from ordseg.files.writing import write_text
        from ordseg.report.findings import as_text, as_values
        from ordseg.report.written_config import config_text

    check_replaceable([options.report] if options.report else [])
    images, masks = (each[0] if each and len(each) == 1 else each for each in (options.images, options.masks))
    given = {name: value for name in ("index", "group_by") if (value := getattr(options, name))}
    ignore = options.ignore and [value for value in _entries(options.ignore) if value.lower() != "none"]
    order = options.order and _entries(options.order)
    names = [entry.split("=")[0] for entry in order or () if not entry.isdigit()]
    folder = read_folder(options.data, images, masks, threshold=options.threshold, class_names=names, **given)
    inspection = inspect_folder(folder, order, ignore, options.group_by or AUTO)
    print(json.dumps(as_values(inspection), indent=2) if options.json else as_text(inspection))
    if options.report:
        from ordseg.report.inspection_page import render_inspection

        write_text(options.report, render_inspection(inspection))
    if path := options.write_config:
        text = config_text(inspection, given)
        if not (path.is_file() and path.read_bytes() == text.encode()):
            write_text(path, text, listed=False)  # It is the user's from now on, and so is never replaced.
        if not options.json:
            print(f"\nWrote {path}. Next: ordseg train --config {path}")


def _entries(words: list[str]) -> list[str]:
    """Entries given as separate words, or with commas or ``>`` between them. A name before ``=`` may hold both."""
    value = r"(?:\([^)]*\)|[^,>=])+"
    entries = (re.findall(rf"(.+?={value})(?:[,>]|$)" if "=" in word else value, word) for word in words)
    return [entry.strip() for of_word in entries for entry in of_word]
