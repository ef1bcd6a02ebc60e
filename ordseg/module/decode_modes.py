"""What each value of the ``decode`` option removes."""

from typing import Literal

from ordseg.catalog.spec import DataSpec
from ordseg.order import ClassOrder

Decode = Literal["auto", "consistent", "argmax"]


def enforced_order(decode: Decode, spec: DataSpec) -> ClassOrder | None:
    """The order whose forbidden contacts decoding removes. None leaves the argmax as it is."""
    return {"auto": spec.observed_order, "consistent": spec.order, "argmax": None}[decode]


def describe_decoding(decode: Decode, spec: DataSpec) -> str:
    """Which contacts decoding removes, and which it leaves."""
    order, enforced = spec.order, enforced_order(decode, spec)
    if enforced is None:
        return "Decoding: argmax" + (", since no training masks were counted" if decode == "auto" else "")
    removed = enforced.forbidden_pairs
    left = [pair for pair in order.forbidden_pairs if pair not in removed]
    if not left:
        return f"Decoding: removes {'every forbidden contact' if removed else 'nothing, as nothing is forbidden'}"
    return (
        f"Decoding: removes {order.describe(removed) or 'nothing'}; the training masks do have {order.describe(left)}"
    )
