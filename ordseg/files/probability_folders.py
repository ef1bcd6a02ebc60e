"""Decoding a folder of probabilities from any tool."""

from pathlib import Path

import numpy as np

from ordseg.decoding import decode
from ordseg.errors import OrdsegError, naming
from ordseg.files.codes import LabelCodes
from ordseg.files.mask_writing import mask_suffix, write_mask
from ordseg.files.outputs import Outcome, names_of_outputs
from ordseg.files.ownership import check_replaceable
from ordseg.files.pairing import list_files
from ordseg.files.parallel import map_in_threads
from ordseg.files.probabilities import SUFFIXES, read_probabilities
from ordseg.rules.rule_set import Rules


def decode_folder(scores: Path, out: Path, rules: Rules, codes: LabelCodes, channels: list[int]) -> tuple[Outcome, int]:
    """Write a valid mask for a file of probabilities, or for each below a folder.

    Args:
        scores: The file or the folder.
        out: The folder for the masks.
        rules: What a valid mask is.
        codes: The values to write.
        channels: The label of each channel.

    Returns:
        The outcome, and the most spatial axes that any file had.
    """
    paths = [scores] if scores.is_file() else list_files(scores, SUFFIXES)
    if not paths:
        raise OrdsegError(f"{scores}: it holds no {' or '.join(SUFFIXES)} files")
    sources = names_of_outputs(paths, scores.parent if scores.is_file() else scores)
    check_replaceable(out / f"{name}{mask_suffix(rank)}" for name in sources for rank in (2, 3))

    ranks = {2}

    def write(name: str) -> tuple[str, str | None]:
        probabilities = read_probabilities(sources[name], len(rules.order))
        if channels != sorted(channels):
            probabilities = probabilities[np.argsort(channels)]
        with naming(sources[name]), np.errstate(divide="ignore"):
            decoded = decode(np.log(probabilities.clip(min=0, out=probabilities), out=probabilities), rules)
        write_mask(out / f"{name}{mask_suffix(decoded.labels.ndim)}", decoded.labels, codes)
        ranks.add(decoded.labels.ndim)
        return name, decoded.caveat

    problems: list[str] = []
    return Outcome(dict(map_in_threads(write, list(sources), problems, "Decoding")), problems), max(ranks)
