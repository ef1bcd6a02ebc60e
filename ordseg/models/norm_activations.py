"""Keeping the activations that timm fuses into its batch norms, when those are synchronised or reverted."""

from typing import Any

from torch import Tensor, nn

_PLAIN_FORWARDS = nn.BatchNorm2d.forward, nn.SyncBatchNorm.forward


def keep_activations(network: nn.Module) -> None:
    """Make each plain norm that has taken the place of a ``BatchNormAct2d`` apply what that one did.

    The converters of torch and Lightning copy its ``drop`` and ``act`` into the new layer, which never calls them.
    """
    for layer in network.modules():
        if type(layer).forward in _PLAIN_FORWARDS and hasattr(layer, "act") and not hasattr(layer, "keeps_activation"):
            layer.register_forward_hook(_activate, prepend=True)
            vars(layer)["keeps_activation"] = True


def _activate(norm: Any, inputs: Any, normalised: Tensor) -> Tensor:
    activated: Tensor = norm.act(norm.drop(normalised) if hasattr(norm, "drop") else normalised)
    return activated
