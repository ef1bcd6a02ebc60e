"""Masks whose values look like classes but are none: numbered objects, and masks that were scaled one by one."""

from collections.abc import Sequence

import numpy as np

from ordseg.catalog.tally import Tally
from ordseg.errors import OrdsegError
from ordseg.files.codes import WHITES
from ordseg.files.masks import Mask

_NEARLY_ALL = 0.9
_FEWEST_OBJECTS, _SEVERAL_OBJECTS, _MANY_OBJECTS = 3, 5, 8


def check_not_objects(masks: Sequence[Mask], tally: Tally) -> None:
    """Raise if, in these few masks, each value is one piece on the background, and their number is not fixed."""
    ids = [each for mask in masks if len(each := np.setdiff1d(mask.values[mask.values > 0], WHITES))]
    counts = [len(each) for each in ids]
    if max(counts, default=0) < _FEWEST_OBJECTS or any(mask.lossy for mask in masks):
        return
    # Each mask counts up from the first number. Among many objects, some may have been deleted.
    missing = [each[-1] // np.gcd.reduce(each) - len(each) for each in ids]
    slack = [0 if max(counts) < _SEVERAL_OBJECTS else 1 + count // 4 for count in counts]
    count_up = np.less_equal(missing, slack).mean() >= _NEARLY_ALL
    never_repeat = len(counts) > 2 and len(np.unique(np.concatenate(ids))) >= _NEARLY_ALL * sum(counts)
    varies = len(set(counts)) > 2 or max(counts) >= _MANY_OBJECTS
    if (never_repeat or (count_up and varies)) and np.mean(np.concatenate(list(map(_is_object, masks)))) > 0.8:
        example = max(masks, key=lambda mask: len(np.unique(mask.values)))
        has_void = not tally.painted.isdisjoint(WHITES) and max(counts) < 255
        remedy = "export them with one value for all" if has_void else "pass --threshold 0"
        raise OrdsegError(
            f"the masks seem to number each object, as the {max(counts)} values of {example.path} do. To learn all "
            f"objects as one class, {remedy}. If each value is a class, list them with --order"
        )


def check_not_scaled(masks: Sequence[Mask], tally: Tally) -> None:
    """Raise if each mask's values rise in equal steps to white, as ``mask / mask.max() * 255`` leaves them."""
    ramps = sorted((sorted(kind) for kind in tally.kinds if len(kind) > 1), key=len)
    if not ramps or len(ramps[0]) == len(ramps[-1]) or not all(map(_rises_evenly_to_white, ramps)):
        return
    short, long = ramps[0], ramps[-1]
    # Where the greys lie within the white class, that is the one which a mask may have alone.
    borders = [np.stack([mask.values[:-1], mask.values[1:]]) for mask in masks if np.isin(long, mask.values).all()]
    beside_black = np.concatenate([[], *(each.max(axis=0)[each.min(axis=0) == 0] for each in borders)])
    white_is_outermost = beside_black.size and (beside_black == long[-1]).mean() >= _NEARLY_ALL
    if not white_is_outermost or any(np.abs(np.subtract.outer(ramp, long)).min(axis=1).max() > 1 for ramp in ramps):
        raise OrdsegError(
            f"the masks seem to be scaled one by one: {tally.kinds[frozenset(short)][0]} holds {short}, and "
            f"{tally.kinds[frozenset(long)][0]} holds {long}, so {long[-1]} would be another class in each. "
            "Export them without scaling. If each value means the same in all, list them with --order"
        )


def _rises_evenly_to_white(values: list[int]) -> bool:
    return values[-1] in WHITES and np.abs(values - np.linspace(0, values[-1], len(values))).max() <= 1


def _is_object(mask: Mask) -> list[bool]:
    """For each value above 0, whether it is one piece that is neither a ring around others nor a layer."""
    from scipy import ndimage

    numbers = np.where(np.isin(mask.values, WHITES), 0, mask.values.clip(min=0))
    distinct, run_index = np.unique(numbers, return_inverse=True)
    index = mask.paint((run_index + (distinct[0] > 0)).astype(np.int32))
    verdicts = []
    for number, box in enumerate(ndimage.find_objects(index), start=1):
        around = index[tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)]
        inside = around == number
        is_layer = any(
            side.stop - side.start > _NEARLY_ALL * length for side, length in zip(box, mask.shape, strict=True)
        )
        is_ring = (ndimage.binary_fill_holes(inside) & ~inside & (around > 0)).any()
        verdicts.append(ndimage.label(inside, np.ones((3, 3)))[1] == 1 and not (is_layer or is_ring))
    return verdicts
