"""Networks by name."""

from collections.abc import Sequence
from typing import Any

import segmentation_models_pytorch as smp
import torch
from torch import nn

from ordseg.errors import OrdsegError, check_choice
from ordseg.models.evaluation_mode import in_evaluation_mode
from ordseg.models.padding import run_padded
from ordseg.models.paper_unet import PaperUNet

PAPER_UNET = "paper-unet"
ARCHITECTURES = (*smp.MODEL_ARCHITECTURES_MAPPING, PAPER_UNET)
POOLING_ARCHITECTURES = ("deeplabv3", "deeplabv3plus", "pan", "pspnet", "upernet")
"""These normalise globally pooled features, which takes two images."""

# Under a quarter of the weights of smp's own sizes, and a good model much sooner: see docs/performance.md.
_LEAN_UNET = {"encoder_depth": 4, "decoder_channels": (64, 32, 16, 16)}
_PAN_MIN_SIDE = 128  # PAN pools its deepest features three more times.


def create_network(
    arch: str,
    encoder_name: str,
    encoder_weights: str | bool | None,
    in_channels: int,
    classes: int,
    **kwargs: Any,
) -> nn.Module:
    """Build a model of segmentation-models-pytorch, or the paper's U-Net.

    Args:
        arch: One of ``ARCHITECTURES``.
        encoder_name: Any encoder of smp.
        encoder_weights: Pretrained weights, or None. A download that fails is an error, never a random start.
        in_channels: The images' channels.
        classes: The output's channels.
        kwargs: Further arguments for the architecture.

    Returns:
        A network for pictures.

    Example:
        >>> create_network("fpn", "tu-resnet18", None, in_channels=1, classes=4).output_stride
        32
    """
    arch = arch.lower()
    check_choice("arch", arch, ARCHITECTURES)
    if (arch, encoder_name) == ("unet", "tu-resnet18") and not kwargs.keys() & _LEAN_UNET.keys():
        kwargs |= _LEAN_UNET
    if arch == "dpt" and "vit" in encoder_name:
        kwargs.setdefault("dynamic_img_size", True)
    if encoder_name.startswith("tu-swin"):
        kwargs.setdefault("strict_img_size", False)
    if encoder_weights:
        encoder_weights = encoder_name.startswith("tu-") or ("imagenet" if encoder_weights is True else encoder_weights)
    try:
        if arch == PAPER_UNET:
            network: Any = PaperUNet(in_channels, classes, **kwargs)
        else:
            network = smp.create_model(arch, encoder_name, encoder_weights or None, in_channels, classes, **kwargs)
    except Exception as error:  # smp, timm and the hub client each raise their own types.
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        if encoder_weights:
            raise OrdsegError(
                f"could not get pretrained weights for {encoder_name} ({cause}); "
                "connect once to fill the cache, or set encoder_weights to null to train from scratch"
            ) from error
        raise OrdsegError(f"could not build arch={arch!r} on encoder_name={encoder_name!r} ({cause})") from error
    network.built_from = arch, encoder_name
    if arch != PAPER_UNET:
        network.output_stride = network.encoder.output_stride * (2 if arch == "dpt" else 1)  # DPT halves once more
        network.min_side = _PAN_MIN_SIDE if arch == "pan" else 2 * network.output_stride
    return _channels_last(network)


def find_built(network: nn.Module, arch: str, encoder_name: str) -> nn.Module | None:
    """The part of ``network`` that :func:`create_network` made from these names. A subclass may have wrapped it."""
    wanted = arch.lower(), encoder_name
    return next((part for part in network.modules() if getattr(part, "built_from", None) == wanted), None)


def check_suits(network: nn.Module, rank: int, training_batch_size: int | None) -> None:
    """Raise if a network of :func:`create_network` cannot take images of this rank, or train on such batches."""
    arch, _ = getattr(network, "built_from", (None, None))
    if arch and rank != 2:
        raise OrdsegError(f"arch={arch!r} takes pictures; for volumes, pass a 3D network as `network`")
    if arch in POOLING_ARCHITECTURES and training_batch_size == 1:
        raise OrdsegError(f"arch={arch!r} cannot train on batches of one; raise batch_size")


def _channels_last(network: Any) -> nn.Module:
    """Faster on CPUs and GPUs. A user's own network is left alone, since it may call ``view``."""
    # oneDNN corrupts memory on a strided 1x1 convolution of very few channels in this layout, as in MobileOne.
    unsafe = any(
        isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1) != layer.stride and layer.in_channels < 16
        for layer in network.modules()
    )
    network.memory_format = torch.contiguous_format if unsafe else torch.channels_last
    converted: nn.Module = network.to(memory_format=network.memory_format)
    return converted


def freeze_unused(network: nn.Module, in_channels: int, shape: Sequence[int] | None) -> None:
    """Take out of training the parameters that an smp model never uses, since DDP waits for their gradients.

    ``shape`` is that of the training images, if it is known. Some encoders take no other.
    """
    if not isinstance(network, smp.base.SegmentationModel):
        return
    trainable = [p for part in (network.encoder, network.decoder) for p in part.parameters() if p.requires_grad]
    probe = torch.zeros(1, in_channels, *(shape or _own_input_shape(network)), device=trainable[0].device)
    with in_evaluation_mode(network):
        gradients = torch.autograd.grad(run_padded(network, probe).sum(), trainable, allow_unused=True)
    for parameter, gradient in zip(trainable, gradients, strict=True):
        parameter.requires_grad_(gradient is not None)


def _own_input_shape(network: nn.Module) -> Sequence[int]:
    """The one size that a timm encoder takes, or else a small one."""
    settings = (getattr(part, "pretrained_cfg", None) or {} for part in network.modules())
    return next((each["input_size"][1:] for each in settings if each.get("fixed_input_size")), (64, 64))
