"""The LightningModule."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_info
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torchmetrics import MeanMetric

from ordseg.callbacks.guards import FiniteLoss
from ordseg.callbacks.regularizer import Prediction, regularized, regularizers_of
from ordseg.callbacks.schedule import BudgetSchedule, ValidateLastStep, schedule_of
from ordseg.checkpoint import KEY, entry_of, read_checkpoint
from ordseg.data.batches import Batch
from ordseg.data.spec import DataSpec
from ordseg.errors import OrdsegError, check_choice
from ordseg.functional import soft_dice_loss
from ordseg.functional.counts import most_probable
from ordseg.functional.decoding import make_consistent
from ordseg.functional.heads import Head, HeadName, create_head
from ordseg.metrics.summary import ScoreSummary
from ordseg.models.factory import PAPER_UNET, create_network, freeze_unused
from ordseg.models.running import resize, run_flipped, run_padded, run_tiled
from ordseg.module import state
from ordseg.module.weights import ClassWeights, class_weights_for, copy_matching
from ordseg.order import IGNORE, ClassOrder

Decode = Literal["auto", "consistent", "argmax"]


class OrdinalSegmenter(LightningModule):
    """Trains a segmentation network with the trainer's regularizers, and decodes consistent masks.

    The classes and the preprocessing come from the DataModule, or from a checkpoint. To change one step,
    override :meth:`build_network`, :meth:`base_losses`, :meth:`build_optimizer` or :meth:`decode`.

    Args:
        order: The classes, for data that does not come from an ordseg DataModule. With it, the network is
            built at once, and not when the trainer starts.
        arch: Any architecture of smp, or ``paper-unet``.
        encoder_name: Any encoder of smp.
        encoder_weights: Pretrained weights to start from, or null for none.
        in_channels: The images' channels. By default the data's, or 3 if ``order`` is given.
        arch_kwargs: Further arguments for the architecture, such as ``encoder_depth``.
        network: Any module from images to logits, in place of ``arch``.
        head: How logits become probabilities.
        decode: ``consistent`` removes every forbidden contact, ``auto`` those that the training masks do not
            have either, and ``argmax`` none.
        class_weights: For cross-entropy: one per class, by name or in order, or ``balanced``.
        dice_weight: The weight of a soft Dice term beside cross-entropy.
        lr: The peak learning rate.
        encoder_lr_factor: A pretrained encoder learns at this share of ``lr``.
        weight_decay: AdamW's weight decay.
        start_scale: With resized images and the default schedule, the network first sees them this much
            smaller, and at full size for the last third of the budget. 1 switches that off.
        init_from: A checkpoint to fine-tune. Its classes may differ.
        compile: Run the network through ``torch.compile`` in training.
    """

    network: nn.Module
    head: Head
    spec: DataSpec
    mean: Tensor
    std: Tensor
    class_weights: Tensor | None

    def __init__(
        self,
        order: ClassOrder | None = None,
        arch: str = "unet",
        encoder_name: str = "tu-resnet18",
        encoder_weights: bool | str | None = "imagenet",
        in_channels: int | None = None,
        arch_kwargs: dict[str, Any] | None = None,
        network: nn.Module | None = None,
        head: HeadName = "softmax",
        decode: Decode = "auto",
        class_weights: ClassWeights | None = None,
        dice_weight: float = 0.0,
        lr: float = 1e-2,
        encoder_lr_factor: float = 0.1,
        weight_decay: float = 1e-2,
        start_scale: float = 0.5,
        init_from: str | Path | None = None,
        compile: bool = False,
    ) -> None:
        super().__init__()
        check_choice("head", head, get_args(HeadName))
        check_choice("decode", decode, get_args(Decode))
        self.save_hyperparameters(ignore=["order", "network"], logger=False)
        # A subclass may take other arguments than it passes on, and then hparams holds only its own.
        self.options = state.Options(
            arch.lower(), encoder_name, encoder_weights, in_channels, arch_kwargs or {}, head, decode,
            class_weights, dice_weight, lr, encoder_lr_factor, weight_decay, start_scale, init_from, compile,
        )  # fmt: skip
        self.given_network = None if network is None else state.class_path(type(network))
        if network is not None:
            self.network = network
        self._encoder_is_ours = False
        self._started = self._trained = False
        self.register_load_state_dict_post_hook(_mark_started)  # type: ignore[no-untyped-call]
        if order is not None:
            self._adopt(DataSpec.plain(order, in_channels or 3))
            self._start()

    @property
    def order(self) -> ClassOrder:
        """The declared class order."""
        return self.spec.order

    # Methods to override.

    def build_network(self, in_channels: int, out_channels: int) -> nn.Module:
        """A new network. Pretrained weights are loaded later, and only if no checkpoint is restored.

        With ``order`` given this runs inside ``__init__``, so read a subclass's arguments from ``self.hparams``.
        """
        options = self.options
        self._encoder_is_ours = options.arch != PAPER_UNET
        return create_network(
            options.arch, options.encoder_name, None, in_channels, out_channels, **options.arch_kwargs
        )

    def base_losses(self, prediction: Prediction) -> dict[str, Tensor]:
        """The supervised losses of a batch, by name. They are logged and summed."""
        logits, log_probs, target = prediction.logits, prediction.log_probs, prediction.target
        losses = {"cross_entropy": self.head.loss(logits, log_probs, target, self.class_weights)}
        if self.options.dice_weight:
            losses["soft_dice"] = self.options.dice_weight * soft_dice_loss(prediction.probs, target)
        return losses

    def build_optimizer(self) -> Optimizer:
        """The optimizer at its peak rates. The default schedule scales them."""
        options = self.options
        pretrained = self._encoder_is_ours and options.encoder_weights
        slow = {id(p) for p in self.network.get_submodule("encoder").parameters()} if pretrained else set()
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.parameters() if id(p) not in slow]},
            {
                "params": [p for p in self.parameters() if id(p) in slow],
                "lr": options.lr * options.encoder_lr_factor,
            },
        ]
        # Lightning cannot clip the gradients of a fused optimizer under a gradient scaler.
        fused = self.device.type in ("cpu", "cuda") and not self.trainer.gradient_clip_val
        return AdamW(groups, options.lr, weight_decay=options.weight_decay, fused=fused)

    def decode(self, log_probs: Tensor, argmax: Tensor) -> Tensor:
        """The labels that the user gets, from full-size log-probabilities and their argmax."""
        return make_consistent(argmax, log_probs, self.enforced) if self.enforced else argmax

    # Inference.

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
        if spec.pixels and (images.shape[1], images.dtype) != (
            spec.pixels.channels,
            getattr(torch, spec.pixels.dtype),
        ):
            converted = [torch.tensor(spec.pixels.convert(image)) for image in images.movedim(1, -1).cpu().numpy()]
            images = torch.stack(converted).movedim(-1, 1).to(images.device)
        axes = spec.flips if flips else ()
        logits = run_tiled(lambda tiles: run_flipped(self, tiles, axes), resize(images, spec.size), spec.crop)
        return resize(logits.contiguous(), images.shape[-2:])

    # Lightning's hooks.

    def configure_model(self) -> None:
        trainer = self._trainer
        if trainer is None:
            return
        if spec := getattr(trainer.datamodule, "spec", None):  # type: ignore[attr-defined]
            self._meet(spec)
        elif not hasattr(self, "spec"):
            order = getattr(trainer.datamodule, "order", None)  # type: ignore[attr-defined]
            if order is None:
                raise OrdsegError("the classes are unknown; use an ordseg DataModule, or pass `order` to the module")
            self._adopt(DataSpec.plain(order, self.options.in_channels or 3))
        if trainer.state.fn == "fit":
            # Not through configure_callbacks, which evicts the user's, and which subclasses override.
            callbacks = trainer.callbacks  # type: ignore[attr-defined]
            callbacks[:0] = [kind() for kind in (_Start, FiniteLoss) if kind not in map(type, callbacks)]
            callbacks += [ValidateLastStep()] if ValidateLastStep not in map(type, callbacks) else []
            if trainer.world_size > 1:
                freeze_unused(self.network, len(self.mean))

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return BudgetSchedule.attach(self.build_optimizer(), self.trainer)

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        images = batch["image"]
        logits = resize(self(resize(images, self._training_size())), images.shape[-2:])
        prediction = Prediction.of(logits, batch["mask"], self.head)
        terms = regularized(self, prediction, self.base_losses(prediction))
        return {name: term if name == "loss" else term.detach() for name, term in terms.items()}

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        # Decoding would slow every epoch down, and an early, noisy network most of all.
        return self._evaluate(batch, decode=self.trainer.state.fn != "fit")

    def test_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        return self._evaluate(batch, decode=True)

    def predict_step(self, batch: Batch, batch_idx: int) -> Tensor:
        log_probs = self.head.log_probs(self.predict_logits(batch["image"]))
        return self.decode(log_probs, most_probable(log_probs)).long()

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        state.describe(self, checkpoint)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = entry_of(checkpoint)
        state.check_same_model(self, entry)
        spec = DataSpec.from_dict(entry["data"])
        if data := self._trainer and getattr(self.trainer.datamodule, "order", None):  # type: ignore[attr-defined]
            state.check_same_classes(spec.order, data)
            spec = replace(spec, order=data)
        self._adopt(spec)
        self._trained = True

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

    # The rest.

    def _meet(self, data: DataSpec) -> None:
        """Take a DataModule's classes and preprocessing, unless training has already fixed them."""
        if hasattr(self, "spec"):
            state.check_same_classes(self.order, data.order)
        if self._trained:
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
            self.network = self.build_network(*shape).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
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

    def _training_size(self) -> list[int] | None:
        """The reduced size at this point of the budget. Masks are never reduced, so no thin layer is lost."""
        schedule = self._trainer and schedule_of(self.trainer)
        if not schedule or not self.spec.size or self.spec.crop or (stage := int(3 * schedule.progress)) >= 2:
            return None
        scale = self.options.start_scale + (1 - self.options.start_scale) * stage / 2
        return [min(side, max(64, math.ceil(side * scale / 16) * 16)) for side in self.spec.size]

    def _evaluate(self, batch: Batch, decode: bool) -> dict[str, Tensor]:
        prediction = Prediction.of(self.predict_logits(batch["image"]), batch["mask"], self.head)
        argmax = most_probable(prediction.log_probs)
        decoded = self.decode(prediction.log_probs, argmax) if decode else None
        self.summary.update(prediction.probs, argmax, decoded, prediction.target.byte())
        losses = self.base_losses(prediction)
        # At full size the regularizers cost real time, so only a run that selects by the loss pays for them.
        watched = any(getattr(each, "monitor", None) == "val/loss" for each in self.trainer.callbacks)  # type: ignore[attr-defined]
        loss = regularized(self, prediction, losses)["loss"] if watched else sum(losses.values())
        self.evaluation_loss.update(loss, (prediction.target != IGNORE).sum())
        return {"labels": argmax if decoded is None else decoded.byte()}

    def _log_scores(self, stage: str) -> None:
        scores = self.summary.collect() | {"loss": self.evaluation_loss.compute()}
        self.evaluation_loss.reset()
        if not scores["loss"].isfinite():
            raise OrdsegError(f"the {stage} loss is not finite, so the weights are broken; lower the learning rate")
        for name, value in scores.items():
            # The metrics have already summed their counts over the ranks.
            self.log(f"{stage}/{name}", value, prog_bar=name in ("dice", "cs_argmax"), sync_dist=False)


def _mark_started(module: OrdinalSegmenter, _keys: object) -> None:
    module._started = True


class _Start(Callback):
    """Only at the start of fitting is it known whether a checkpoint has been restored."""

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, OrdinalSegmenter)
        pl_module._start()
        pl_module._trained = True
        if pl_module.options.compile:
            pl_module.network.compile()
        base = ["cross-entropy", *(["soft Dice"] if pl_module.options.dice_weight else [])]
        rank_zero_info(f"Classes: {pl_module.order}")
        rank_zero_info(f"Loss: {' + '.join([*base, *map(repr, regularizers_of(trainer))])}")
        rank_zero_info(state.describe_decoding(pl_module))
