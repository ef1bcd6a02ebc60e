"""The weight of each class in cross-entropy."""

from typing import Literal

import torch
from torch import Tensor

from ordseg.catalog.spec import DataSpec
from ordseg.errors import OrdsegError, check_choice

ClassWeights = Literal["balanced"] | list[float] | dict[str, float]


def class_weights_for(wanted: ClassWeights | None, spec: DataSpec, device: torch.device) -> Tensor | None:
    """One weight per class. ``balanced`` is the inverse square root of the training pixels, once counted."""
    names = spec.order.names
    if isinstance(wanted, str):
        check_choice("class_weights", wanted, ["balanced"])
        if spec.class_pixels is None:
            return None
        pixels = torch.tensor(spec.class_pixels, dtype=torch.float32, device=device)
        return (pixels.mean() / pixels.clamp(min=1)).sqrt()
    if isinstance(wanted, dict):
        for name in wanted:
            check_choice("class_weights", name, names)
        wanted = [wanted.get(name, 1.0) for name in names]
    if wanted is not None and (len(wanted) != len(names) or min(wanted) < 0):
        raise OrdsegError(f"class_weights={wanted} needs one weight of at least 0 for each of {', '.join(names)}")
    return None if wanted is None else torch.tensor(wanted, dtype=torch.float32, device=device)
