"""Training on small images first, where a step is several times cheaper."""

import math
from collections.abc import Sequence

from torch import Tensor

from ordseg.files.geometry import Size

_STAGES = 3
_LEAST_SIDE, _STRIDE = 64, 16


def size_at(progress: float, full: Sequence[int], start_scale: float) -> Size:
    """The size at a share of the budget. It grows in equal stages, of which the last is ``full``."""
    stage = min(int(_STAGES * progress), _STAGES - 1)
    scale = start_scale + (1 - start_scale) * stage / (_STAGES - 1)
    height, width = (min(side, max(_LEAST_SIDE, math.ceil(side * scale / _STRIDE) * _STRIDE)) for side in full)
    return height, width


def middle(values: Tensor, size: Size) -> Tensor:
    """The window of ``size`` in the middle of the last two axes."""
    for axis, side in zip((-2, -1), size, strict=True):
        values = values.narrow(axis, (values.shape[axis] - side) // 2, side)
    return values.contiguous()
