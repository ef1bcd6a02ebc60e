"""Masks whose values look like classes but are none: numbered objects, and masks that were scaled one by one."""

from collections.abc import Sequence

import numpy as np

from ordseg.catalog.tally import Tally
from ordseg.errors import OrdsegError
from ordseg.files.masks import COLOUR, Mask

_NEARLY_ALL = 0.9
_FEWEST_OBJECTS, _MANY_OBJECTS = 3, 8
_SKIPPING_SHARE = 0.05


def check_not_objects(masks: Sequence[Mask], tally: Tally) -> None:
    """Raise if, in these few masks, each value is one piece on the background, and their number is not fixed."""
    ids = [np.unique(mask.values[mask.values > 0]) for mask in masks]
    counts = [len(each) for each in ids if len(each)]
    if max(counts, default=0) < _FEWEST_OBJECTS or max(tally.pixels) >= COLOUR or any(mask.lossy for mask in masks):
        return
    count_from_one = np.mean([each[-1] <= len(each) for each in ids if len(each)]) >= _NEARLY_ALL
    never_repeat = len(counts) > 2 and len(np.unique(np.concatenate(ids))) >= _NEARLY_ALL * sum(counts)
    varies = len(set(counts)) > 2 or max(counts) >= _MANY_OBJECTS
    if (never_repeat or (count_from_one and varies)) and np.mean(np.concatenate(list(map(_is_object, masks)))) > 0.8:
        example = masks[int(np.argmax([len(each) for each in ids]))]
        raise OrdsegError(
            f"the masks seem to number each object, as the {max(counts)} values of {example.path} do. To learn all "
            "objects as one class, pass --threshold 0. If each value is a class, list them with --order"
        )


def check_not_scaled(masks: Sequence[Mask], tally: Tally) -> None:
    """Raise if each mask's values rise in equal steps to white, as ``mask / mask.max() * 255`` leaves them."""
    ramps = sorted((sorted(kind) for kind in tally.kinds if len(kind) > 1), key=len)
    if not ramps or len(ramps[0]) == len(ramps[-1]) or not all(map(_rises_evenly_to_white, ramps)):
        return
    short, long = ramps[0], ramps[-1]
    # Where the brightest class lies within the others, a mask cannot well have that alone.
    steps = np.concatenate([[], *(np.abs(np.diff(mask.values)) for mask in masks if np.isin(long, mask.values).all())])
    is_nested = np.count_nonzero(steps == long[-1]) <= _SKIPPING_SHARE * np.count_nonzero(steps)
    if is_nested or any(np.abs(np.subtract.outer(ramp, long)).min(axis=1).max() > 1 for ramp in ramps):
        raise OrdsegError(
            f"the masks seem to be scaled one by one: {tally.kinds[frozenset(short)][0]} holds {short}, and "
            f"{tally.kinds[frozenset(long)][0]} holds {long}, so {long[-1]} would be another class in each. "
            "Export them without scaling. If each value means the same in all, list them with --order"
        )


def _rises_evenly_to_white(values: list[int]) -> bool:
    return values[-1] in (255, 65535) and np.abs(values - np.linspace(0, values[-1], len(values))).max() <= 1


def _is_object(mask: Mask) -> list[bool]:
    """For each value above 0, whether it is one piece that stays clear of the others' insides and of two far edges."""
    from scipy import ndimage

    distinct, run_index = np.unique(mask.values.clip(min=0), return_inverse=True)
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
