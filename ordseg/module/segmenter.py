"""The LightningModule: its options, and its training and evaluation steps."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from ordseg.callbacks.regularizer import Prediction, regularized
from ordseg.callbacks.schedule import BudgetSchedule, schedule_of
from ordseg.data.batches import Batch
from ordseg.data.spec import DataSpec
from ordseg.errors import OrdsegError, check_choice
from ordseg.functional import soft_dice_loss
from ordseg.functional.counts import most_probable
from ordseg.functional.decoding import make_consistent
from ordseg.functional.heads import HeadName
from ordseg.functional.tensors import without_autocast
from ordseg.models.running import resize
from ordseg.module import state
from ordseg.module.base import SegmenterBase
from ordseg.module.growth import middle, size_at
from ordseg.module.weights import ClassWeights
from ordseg.order import IGNORE, ClassOrder

Decode = Literal["auto", "consistent", "argmax"]


class OrdinalSegmenter(SegmenterBase):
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
        start_scale: With the default schedule, training begins on images or crops this much smaller, and has
            their full size for the last third of the budget. 1 switches that off.
        average_weights: With the default schedule, validate and keep a running average of the weights.
        init_from: A checkpoint to fine-tune. Its classes may differ.
        compile: Run the network through ``torch.compile`` in training.
    """

    growing = False
    """Whether training has yet to reach the full size."""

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
        average_weights: bool = True,
        init_from: str | Path | None = None,
        compile: bool = False,
    ) -> None:
        check_choice("head", head, get_args(HeadName))
        check_choice("decode", decode, get_args(Decode))
        if min(lr, encoder_lr_factor, weight_decay, dice_weight) < 0 or not 0 < start_scale <= 1:
            raise OrdsegError("rates and weights must not be negative, and start_scale must be above 0 and at most 1")
        # A subclass may take other arguments than it passes on, and then hparams holds only its own.
        options = state.Options(
            arch.lower(), encoder_name, encoder_weights, in_channels, arch_kwargs or {}, head, decode,
            class_weights, dice_weight, lr, encoder_lr_factor, weight_decay, start_scale, average_weights,
            init_from, compile,
        )  # fmt: skip
        super().__init__(options, network)
        self.save_hyperparameters(ignore=["order", "network"], logger=False)
        if order is not None:
            self._adopt(DataSpec.plain(order, in_channels or 3))
            self._start()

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

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return BudgetSchedule.attach(self.build_optimizer(), self.trainer)

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        images, masks = self._at_current_size(batch["image"], batch["mask"])
        logits = self(images)
        prediction = Prediction.of(resize(logits, masks.shape[-2:]) if self.growing else logits, masks, self.head)
        terms = regularized(self, prediction, self.base_losses(prediction))
        return {name: term if name == "loss" else term.detach() for name, term in terms.items()}

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        # Decoding would slow every epoch down, and an early, noisy network most of all.
        return self._evaluate(batch, decode=self.trainer.state.fn != "fit")

    def test_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        with without_autocast(batch["image"]):  # as Predictor does, so that its masks have these scores
            return self._evaluate(batch, decode=True)

    def predict_step(self, batch: Batch, batch_idx: int) -> Tensor:
        log_probs = self.head.log_probs(self.predict_logits(batch["image"]))
        return self.decode(log_probs, most_probable(log_probs)).long()

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _at_current_size(self, images: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Smaller crops, or shrunk images. Masks are never shrunk, since that would erase thin layers."""
        schedule, full = self._trainer and schedule_of(self.trainer), images.shape[-2:]
        if not (schedule and self._from_data("spec") and (self.spec.size or self.spec.crop)):
            return images, masks
        size = size_at(schedule.progress, full, self.options.start_scale)
        self.growing = size != full
        if self.spec.crop:
            return middle(images, size), middle(masks, size)
        if size != self.spec.size:  # a network knows only the scale that it has seen, so validate and save it at that
            self.spec = replace(self.spec, size=size)
        return resize(images, size), masks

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
