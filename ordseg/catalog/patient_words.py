"""The words by which people name what a group of images has in common."""

import re

from ordseg.files.pairing import fold_case

PATIENT_WORDS = (
    *("patient", "pat", "pt", "subject", "subj", "sub", "participant", "person", "individual", "case"),
    *("donor", "animal", "mouse", "rat"),
)
RECORDING_WORDS = ("video", "sequence", "scan", "volume", "exam", "slide", "specimen")
"""A patient may have several of these, so in a file's name they count only where nothing wider does."""

FEWEST_LIKELY_PATIENTS = 5
"""Fewer values may as well be diagnoses or sites."""


def identifier(text: str) -> str:
    """What stays the same however an identifier is typed, as in P01, p1 and P 01, or in 7 and a table's 7.0."""
    return "_".join(
        part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", fold_case(text).removesuffix(".0"))
    )
