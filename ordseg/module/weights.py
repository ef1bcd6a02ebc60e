"""Class weights, and weights borrowed from another checkpoint."""

from pathlib import Path
from typing import Literal

import torch
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor, nn

from ordseg.checkpoint import read_checkpoint
from ordseg.data.spec import DataSpec
from ordseg.errors import OrdsegError, check_choice

ClassWeights = Literal["balanced"] | list[float] | dict[str, float]


def class_weights_for(wanted: ClassWeights | None, spec: DataSpec) -> Tensor | None:
    """One weight per class. ``balanced`` is the inverse square root of the training pixels, once counted."""
    names = spec.order.names
    if isinstance(wanted, str):
        check_choice("class_weights", wanted, ["balanced"])
        if spec.class_pixels is None:
            return None
        pixels = torch.tensor(spec.class_pixels, dtype=torch.float32)
        return (pixels.mean() / pixels.clamp(min=1)).sqrt()
    if isinstance(wanted, dict):
        for name in wanted:
            check_choice("class_weights", name, names)
        wanted = [wanted.get(name, 1.0) for name in names]
    if wanted is not None and (len(wanted) != len(names) or min(wanted) < 0):
        raise OrdsegError(f"class_weights={wanted} needs one weight of at least 0 for each of {', '.join(names)}")
    return None if wanted is None else torch.tensor(wanted, dtype=torch.float32)


def copy_matching(module: nn.Module, path: str | Path) -> None:
    """Take every tensor of a checkpoint that has the same name and shape in ``module``."""
    own, theirs = module.state_dict(), read_checkpoint(path)["state_dict"]
    matching = {name: value for name, value in theirs.items() if name in own and own[name].shape == value.shape}
    # Other classes or channels change only the first and the last layer.
    if not matching or len(own) - len(matching) > max(4, len(own) // 20):
        raise OrdsegError(
            f"init_from={path}: only {len(matching)} of {len(own)} tensors fit; use its arch and encoder_name"
        )
    module.load_state_dict(matching, strict=False)
    fresh = ", ".join(name for name in own if name not in matching)
    rank_zero_info(f"Starting from {path}" + (f", except for {fresh}" if fresh else ""))
