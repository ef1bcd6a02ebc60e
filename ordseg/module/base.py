"""The part of the module that fits a network to its data, and runs, saves and restores it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor, nn
from torchmetrics import MeanMetric

from ordseg.callbacks.averaging import AverageWeights
from ordseg.callbacks.guards import FiniteLoss
from ordseg.callbacks.regularizer import regularizers_of
from ordseg.callbacks.schedule import ValidateLastStep
from ordseg.checkpoint import KEY, entry_of, read_checkpoint
from ordseg.data.spec import DataSpec
from ordseg.errors import OrdsegError
from ordseg.functional.heads import Head, create_head
from ordseg.metrics.summary import ScoreSummary
from ordseg.models.factory import PAPER_UNET, POOLING_ARCHITECTURES, create_network, freeze_unused
from ordseg.models.running import resize, run_flipped, run_padded, run_tiled
from ordseg.module import state
from ordseg.module.weights import class_weights_for, copy_matching
from ordseg.order import ClassOrder


class SegmenterBase(LightningModule):
    """A network with its head and preprocessing. They are put together once the classes are known."""

    network: nn.Module
    head: Head
    spec: DataSpec
    mean: Tensor
    std: Tensor
    class_weights: Tensor | None

    def __init__(self, options: state.Options, network: nn.Module | None) -> None:
        super().__init__()
        self.options = options
        self.given_network = None if network is None else state.class_path(type(network))
        if network is not None:
            self.network = network
        self._encoder_is_ours = False
        self._started = self._trained = False
        self.register_load_state_dict_post_hook(_mark_started)  # type: ignore[no-untyped-call]

    @property
    def order(self) -> ClassOrder:
        """The declared class order."""
        return self.spec.order

    def build_network(self, in_channels: int, out_channels: int) -> nn.Module:
        """A new network. Pretrained weights are loaded later, and only if no checkpoint is restored.

        With ``order`` given this runs inside ``__init__``, so read a subclass's arguments from ``self.hparams``.
        """
        options = self.options
        self._encoder_is_ours = options.arch != PAPER_UNET
        return create_network(
            options.arch, options.encoder_name, None, in_channels, out_channels, **options.arch_kwargs
        )

    def standardise(self, images: Tensor) -> Tensor:
        """Images in their own values, brought to the training set's zero mean and unit deviation."""
        if not hasattr(self, "spec"):
            raise OrdsegError("the module knows no classes yet; fit it, load a checkpoint, or pass `order`")
        if images.ndim != 4 or images.shape[1] not in (1, len(self.mean)):
            raise OrdsegError(
                f"expected (N, {len(self.mean)}, H, W) images, not {tuple(images.shape)}; set in_channels"
            )
        return ((images.float() - self.mean) / self.std).to(self.dtype)

    def forward(self, images: Tensor) -> Tensor:
        """Logits of ``(N, C, H, W)`` images in their own values, at the same size."""
        return run_padded(self.network, self.standardise(images))

    def predict_logits(self, images: Tensor, flips: bool = False) -> Tensor:
        """Logits of whole images at their own size, by way of the size and the tiles of training."""
        spec = self.spec
        if spec.pixels and (
            images.shape[1] != spec.pixels.channels or images.dtype != getattr(torch, spec.pixels.dtype)
        ):
            converted = [torch.tensor(spec.pixels.convert(image)) for image in images.movedim(1, -1).cpu().numpy()]
            images = torch.stack(converted).movedim(-1, 1).to(images.device)
        axes = spec.flips if flips else ()
        logits = run_tiled(lambda tiles: run_flipped(self, tiles, axes), resize(images, spec.size), spec.crop)
        return resize(logits.contiguous(), images.shape[-2:])

    def configure_model(self) -> None:
        trainer = self._trainer
        if trainer is None:
            return
        if spec := self._from_data("spec"):
            self._meet(spec)
        elif not hasattr(self, "spec"):
            order = self._from_data("order")
            if order is None:
                raise OrdsegError("the classes are unknown; use an ordseg DataModule, or pass `order` to the module")
            self._adopt(DataSpec.plain(order, self.options.in_channels or 3))
        if trainer.state.fn == "fit":
            alone = self._from_data("batch_size") == 1
            if alone and self._encoder_is_ours and self.options.arch in POOLING_ARCHITECTURES:
                raise OrdsegError(f"arch={self.options.arch!r} cannot train on batches of one; raise batch_size")
            # Not through configure_callbacks, which evicts the user's, and which subclasses override.
            callbacks = trainer.callbacks  # type: ignore[attr-defined]
            callbacks[:0] = [kind() for kind in (_Start, FiniteLoss) if kind not in map(type, callbacks)]
            last = [ValidateLastStep, AverageWeights] if self.options.average_weights else [ValidateLastStep]
            callbacks += [kind() for kind in last if kind not in map(type, callbacks)]
            if trainer.world_size > 1:
                freeze_unused(self.network, len(self.mean))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        state.describe(self, checkpoint)
        for callback in getattr(self._trainer, "callbacks", ()):
            if isinstance(callback, AverageWeights):
                checkpoint["state_dict"].update(callback.average)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = entry_of(checkpoint)
        state.check_same_model(self, entry)
        spec = DataSpec.from_dict(entry["data"])
        if data := self._from_data("order"):
            state.check_same_classes(spec.order, data)
            spec = replace(spec, order=data)
        self._adopt(spec)
        self._trained = True
        if data_spec := self._from_data("spec"):
            self._meet(data_spec)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: str | Path, map_location: Any = None, **kwargs: Any) -> Self:  # type: ignore[override]
        """The trained module. Unlike Lightning's own loader, this imports nothing that the file names."""
        return cls.restore(read_checkpoint(checkpoint_path), **kwargs).to(map_location)

    @classmethod
    def restore(cls, checkpoint: dict[str, Any], **overrides: Any) -> Self:
        """The trained module, from a checkpoint that has been read. ``overrides`` replace its arguments."""
        module = cls(**state.arguments_for(cls, checkpoint) | overrides)
        module.on_load_checkpoint(checkpoint)
        try:
            module.load_state_dict(checkpoint["state_dict"])
        except RuntimeError as error:
            trained = checkpoint[KEY]["network"] or checkpoint[KEY]["module"]
            raise OrdsegError(f"the checkpoint's weights are those of {trained}: {str(error)[:300]}") from None
        return module.eval()

    def _from_data(self, name: str) -> Any:
        """An attribute of the trainer's DataModule, if there is one that has it."""
        return getattr(getattr(self._trainer, "datamodule", None), name, None)

    def _meet(self, data: DataSpec) -> None:
        """Take a DataModule's classes and preprocessing, unless training has already fixed them."""
        if hasattr(self, "spec"):
            state.check_same_classes(self.order, data.order)
        if self._trained:
            if self.trainer.state.fn == "fit":  # further training at another size changes the size to predict at
                self._adopt(replace(self.spec, size=data.size, crop=data.crop))
            return
        channels = len(self.mean) if hasattr(self, "spec") else self.options.in_channels or len(data.mean)
        if channels != len(data.mean):
            if len(data.mean) != 1:
                raise OrdsegError(f"the images have {len(data.mean)} channels; set in_channels to that, not {channels}")
            data = data.with_channels(channels)
        self._adopt(data)

    def _adopt(self, spec: DataSpec) -> None:
        head = create_head(self.options.head, spec.order)
        shape = len(spec.mean), head.channels
        if not self.given_network and not (hasattr(self, "spec") and shape == (len(self.mean), self.head.channels)):
            self.network = self.build_network(*shape).to(self.device)
        self.spec, self.head = spec, head
        self.enforced = {"auto": spec.honoured, "consistent": spec.order}.get(self.options.decode)
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, torch.tensor(values, device=self.device).view(-1, 1, 1), persistent=False)
        weights = class_weights_for(self.options.class_weights, spec)
        self.register_buffer("class_weights", weights if weights is None else weights.to(self.device), persistent=False)
        self.summary, self.evaluation_loss = ScoreSummary(spec.order), MeanMetric(nan_strategy="disable")
        self.summary.to(self.device)
        self.evaluation_loss.to(self.device)

    def _start(self) -> None:
        """Give a network that has no weights yet those to begin training with."""
        options = self.options
        if self._started:
            return
        if options.init_from:
            copy_matching(self, options.init_from)
        elif self._encoder_is_ours and options.encoder_weights:
            shape = len(self.mean), self.head.channels
            donor = create_network(
                options.arch, options.encoder_name, options.encoder_weights, *shape, **options.arch_kwargs
            )
            self.network.get_submodule("encoder").load_state_dict(donor.get_submodule("encoder").state_dict())
        self._started = True


def _mark_started(module: SegmenterBase, _keys: object) -> None:
    module._started = True


class _Start(Callback):
    """Only at the start of fitting is it known whether a checkpoint has been restored."""

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, SegmenterBase)
        pl_module._start()
        pl_module._trained = True
        if pl_module.options.compile:
            pl_module.network.compile()
        base = ["cross-entropy", *(["soft Dice"] if pl_module.options.dice_weight else [])]
        rank_zero_info(f"Classes: {pl_module.order}")
        rank_zero_info(f"Loss: {' + '.join([*base, *map(repr, regularizers_of(trainer))])}")
        rank_zero_info(state.describe_decoding(pl_module))
