"""The weights that a fresh fit starts from: another checkpoint's, or a pretrained encoder's."""

from pathlib import Path
from types import SimpleNamespace

from lightning import LightningModule
from lightning.pytorch.utilities import rank_zero_info
from torch import nn

from ordseg.checkpoint import read_checkpoint
from ordseg.errors import OrdsegError
from ordseg.models.factory import create_network, find_built
from ordseg.pipeline import pipeline_of


def load_initial_weights(module: LightningModule, options: SimpleNamespace) -> None:
    """Load what ``init_from`` or ``encoder_weights`` asks for."""
    pipeline = pipeline_of(module)
    if options.init_from:
        _copy_matching(module, options.init_from)
    elif (encoder := pretrained_encoder(pipeline.network, options)) is not None:
        channels = pipeline.spec.channels, pipeline.head.channels
        kwargs = options.arch_kwargs or {}
        donor = create_network(options.arch, options.encoder_name, options.encoder_weights, *channels, **kwargs)
        encoder.load_state_dict(donor.get_submodule("encoder").state_dict())


def pretrained_encoder(network: nn.Module, options: SimpleNamespace) -> nn.Module | None:
    """The encoder that ``encoder_weights`` is for. A network of the user's own has none."""
    if options.network is not None or not options.encoder_weights:
        return None
    return getattr(find_built(network, options.arch, options.encoder_name), "encoder", None)


def _copy_matching(module: nn.Module, path: str | Path) -> None:
    """Take every tensor of a checkpoint that has the same name and shape in ``module``."""
    own, theirs = module.state_dict(), read_checkpoint(path)["state_dict"]
    matching = {name: value for name, value in theirs.items() if name in own and own[name].shape == value.shape}
    # Other classes or channels change only the first and the last layer.
    if not matching or len(own) - len(matching) > max(4, len(own) // 20):
        raise OrdsegError(
            f"init_from={path}: only {len(matching)} of {len(own)} tensors fit; use its arch and encoder_name"
        )
    module.load_state_dict(matching, strict=False)
    fresh = ", ".join(name.removeprefix("pipeline.") for name in own if name not in matching)
    rank_zero_info(f"Starting from {path}" + (f", except for {fresh}" if fresh else ""))
