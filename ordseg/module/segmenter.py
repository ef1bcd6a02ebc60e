"""The LightningModule: its options and its steps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import torch
from lightning import Callback
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from ordseg.callbacks.lookup import callbacks_of
from ordseg.callbacks.prediction import Prediction
from ordseg.callbacks.schedule import BudgetSchedule
from ordseg.callbacks.total_loss import regularized
from ordseg.catalog.familiar import Assumption
from ordseg.catalog.normalization import Normalization
from ordseg.catalog.recipe import RECIPE
from ordseg.data.batches import Batch, as_batch
from ordseg.decoding import Decoded
from ordseg.errors import OrdsegError, check_choice, naming
from ordseg.functional import soft_dice_loss
from ordseg.functional.consistent_labels import stack_labels
from ordseg.functional.heads import HeadName
from ordseg.functional.tensor_counts import most_probable
from ordseg.functional.tensors import check_pixels, without_autocast, without_channel
from ordseg.grid import Grid
from ordseg.models.factory import create_network
from ordseg.module.class_weights import ClassWeights
from ordseg.module.initial_weights import pretrained_encoder
from ordseg.module.pipeline_module import PipelineModule
from ordseg.order import ClassOrder
from ordseg.pipeline import pipeline_of
from ordseg.rules.decode_modes import Decode
from ordseg.transforms.large_scores import bands


class OrdinalSegmenter(PipelineModule):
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
        decode: ``auto`` enforces the rules that cost no Dice on validation, ``consistent`` all the rules and every
            prohibition of the order, and ``argmax`` none.
        class_weights: For cross-entropy: one per class, by name or in order, or ``balanced``.
        dice_weight: The weight of a soft Dice term beside cross-entropy.
        lr: The peak learning rate.
        encoder_lr_factor: A pretrained encoder learns at this share of ``lr``.
        weight_decay: AdamW's weight decay.
        start_scale: Progressive resizing. With the default schedule, training begins on images or crops this much
            smaller, and has their full size for the last third of the budget. 1 switches that off.
        average_weights: With the default schedule, validate and keep an EMA of the weights.
        init_from: A checkpoint to fine-tune. Its classes may differ.
        compile: Run the network through ``torch.compile``, from the start of a fit on.
        normalization: What your own loader does to the values of the image files, so that prediction does the
            same. With an ordseg DataModule, it replaces the mean and the deviation of the training images.
        spatial_dims: With ``order``: 2 for pictures, or 3 for volumes and a 3D ``network``.
        assume: What holds for images that are unlike those of training, which are otherwise refused. With
            ``same_values`` they are on the same scale, with ``same_field`` they show as much at another resolution,
            and with ``same_pixel_size`` they show more or less at the same.

    Attributes:
        pipeline: The preprocessing, the network and the head. None until the classes are known.
        options: The arguments above, by name.

    Example:
        >>> module = OrdinalSegmenter(ClassOrder.chain(4), in_channels=1, encoder_weights=None)
        >>> module(torch.rand(2, 1, 40, 56)).shape
        torch.Size([2, 4, 40, 56])
    """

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
        dice_weight: float = RECIPE.model["dice_weight"],
        lr: float = 1e-2,
        encoder_lr_factor: float = 0.1,
        weight_decay: float = 1e-2,
        start_scale: float = 0.5,
        average_weights: bool = True,
        init_from: str | Path | None = None,
        compile: bool = False,
        normalization: Normalization | None = None,
        spatial_dims: int = 2,
        assume: list[Assumption] | None = None,
    ) -> None:
        arguments = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        check_choice("head", head, get_args(HeadName))
        check_choice("decode", decode, get_args(Decode))
        for assumption in assume or ():
            check_choice("assume", assumption, get_args(Assumption))
        if {"same_field", "same_pixel_size"} <= set(assume or ()):
            raise OrdsegError("assume takes same_field or same_pixel_size, not both")
        if min(lr, encoder_lr_factor, weight_decay, dice_weight) < 0 or not 0 < start_scale <= 1:
            raise OrdsegError("rates and weights must not be negative, and start_scale must be above 0 and at most 1")
        self.save_hyperparameters(ignore=["order", "network", "normalization"], logger=False)
        self._configure(arguments)

    # What a subclass may override.

    def build_network(self, in_channels: int, out_channels: int) -> nn.Module:
        """Make a new network. Pretrained weights are loaded later, and only if no checkpoint is restored.

        With ``order`` given this runs inside ``__init__``, so read a subclass's arguments from ``self.hparams``.

        Args:
            in_channels: The images' channels.
            out_channels: The channels that the head needs.

        Returns:
            A module from standardised images to logits.
        """
        options, kwargs = self.options, self.options.arch_kwargs or {}
        return create_network(options.arch, options.encoder_name, None, in_channels, out_channels, **kwargs)

    def base_losses(self, prediction: Prediction) -> dict[str, Tensor]:
        """Compute the supervised losses of a batch.

        Args:
            prediction: The batch after the network and its head.

        Returns:
            The losses by name. They are logged and summed.
        """
        logits, log_probs, target = prediction.logits, prediction.log_probs, prediction.target
        losses = {"cross_entropy": pipeline_of(self).head.loss(logits, log_probs, target, self.class_weights)}
        if self.options.dice_weight:
            soft_dice = soft_dice_loss(prediction.probs, target, validate_args=False)
            losses["soft_dice"] = self.options.dice_weight * soft_dice
        return losses

    def build_optimizer(self) -> Optimizer:
        """Make the optimizer.

        Returns:
            An optimizer at its peak rates. The default schedule scales them.
        """
        options, encoder = self.options, pretrained_encoder(self.network, self.options)
        slow = set() if encoder is None else set(encoder.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [each for each in self.parameters() if each not in slow]},
            {
                "params": [each for each in self.parameters() if each in slow],
                "lr": options.lr * options.encoder_lr_factor,
            },
        ]
        # Lightning cannot clip the gradients of a fused optimizer under a gradient scaler.
        fused = self.device.type in ("cpu", "cuda") and not self.trainer.gradient_clip_val
        return AdamW(groups, options.lr, weight_decay=options.weight_decay, fused=fused)

    def decode(self, log_probs: Tensor, argmax: Tensor) -> Tensor:
        """Choose the labels that the user gets. Tests and prediction call the pipeline's, unless this is overridden.

        Args:
            log_probs: ``(N, K, *spatial)``, at the images' own size.
            argmax: ``(N, *spatial)``, their most probable classes.

        Returns:
            ``(N, *spatial)`` labels.
        """
        return stack_labels(pipeline_of(self).decode(log_probs, argmax, self.options.decode)).to(argmax)

    # The steps.

    def forward(self, images: Tensor) -> Tensor:
        """Logits of a batch as training sees it, at the same size."""
        logits: Tensor = pipeline_of(self)(images)
        return logits

    def predict_logits(self, images: Tensor, flips: bool = False, grids: Sequence[Grid] = ()) -> Tensor:
        """Run the pipeline on whole images, as testing and prediction do.

        Args:
            images: Converted ``(N, C, *spatial)`` images of any size.
            flips: Use test-time augmentation.
            grids: Those of the images. Without them, each is taken to show a field like those of training.

        Returns:
            Logits at the images' own size.
        """
        pipeline, own_forward = pipeline_of(self), self if self._overrides("forward") else None
        shapes = [pipeline.shape_for_network(grid, self.options.assume or ()) for grid in grids]
        if len(set(shapes)) < 2:
            return pipeline.infer(images, flips, next(iter(shapes), None), own_forward)
        each = zip(images.split(1), shapes, strict=True)
        return torch.cat([pipeline.infer(image, flips, shape, own_forward) for image, shape in each])

    def decode_images(self, log_probs: Tensor, argmax: Tensor) -> list[Decoded]:
        """Decode as the pipeline does, or as a subclass's :meth:`decode`, and say how the labels came about.

        Args:
            log_probs: ``(N, K, *spatial)``, at the images' own size.
            argmax: ``(N, *spatial)``, their most probable classes.

        Returns:
            The outcome for each image.
        """
        if not self._overrides("decode"):
            return pipeline_of(self).decode(log_probs, argmax, self.options.decode)
        masks, before = (each.byte().cpu().numpy() for each in (self.decode(log_probs, argmax.clone()), argmax))
        return [Decoded.of(mask, own, None, self.order) for mask, own in zip(masks, before, strict=True)]

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        batch = as_batch(batch)
        prediction = Prediction.of(self(batch["image"]), batch["mask"], pipeline_of(self).head)
        terms = self._all_losses(prediction)
        return {name: term if name == "loss" else term.detach() for name, term in terms.items()}

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        return self._evaluate(as_batch(batch))

    def test_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        batch = as_batch(batch)
        with without_autocast(batch["image"]):  # as Predictor does, so that its masks have these scores
            return self._evaluate(batch)

    def predict_step(self, batch: Batch, batch_idx: int) -> Tensor:
        log_probs = pipeline_of(self).log_probs(self._logits_of(as_batch(batch)))
        return self.decode(log_probs, most_probable(log_probs)).long()

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(OrdinalSegmenter, method)

    def _all_losses(self, prediction: Prediction) -> dict[str, Tensor]:
        return regularized(self, prediction, self.base_losses(prediction), pipeline_of(self).spec.observed_order)

    @property
    def _decodes(self) -> bool:
        # Decoding would slow every validation of a fit down, and an early, noisy network most of all.
        return self.trainer.state.fn != "fit"

    def _logits_of(self, batch: Batch) -> Tensor:
        """Validation during a fit sees the images that the model is for. Any others have to be like them."""
        images = batch["image"]
        if self.trainer.state.fn == "fit":
            return self.predict_logits(images)
        brings_weights = self.options.order or self.options.network is not None or self._overrides("build_network")
        if not (pipeline_of(self).is_fitted or brings_weights):
            raise OrdsegError("the network has random weights; fit it first, or pass a checkpoint as ckpt_path")
        spacings = batch["spacing"] if "pixel_format" in batch else [()]
        grids = [Grid(tuple(images.shape[2:]), spacing, batch.get("unit", "px")) for spacing in spacings]
        with naming(next(iter(batch.get("name", ())), "the batch")):
            return self.predict_logits(images, grids=grids)

    def _evaluate(self, batch: Batch) -> dict[str, Tensor]:
        logits, pipeline = self._logits_of(batch), pipeline_of(self)
        mask = batch["mask"] if batch["mask"].ndim < logits.ndim else without_channel(batch["mask"])
        check_pixels("the mask", mask, logits)
        parts, argmaxes = bands(logits.shape), []
        for rows in parts:
            prediction = Prediction.of(logits[:, :, rows].to(self.device), mask[:, rows], pipeline.head)
            self.argmax_scores.count_probabilities(prediction.probs, prediction.target, self._scored_loss(prediction))
            argmaxes.append(most_probable(prediction.log_probs))
        argmax = torch.cat(argmaxes, dim=1)
        self.argmax_scores.count_labels(argmax, mask.byte(), self._decodes)
        if not self._decodes:
            return {"argmax": argmax}
        # MaskScores decodes these, while the network goes on with the next batch.
        return {"argmax": argmax, "log_probs": pipeline.log_probs(logits) if parts[1:] else prediction.log_probs}

    def _scored_loss(self, prediction: Prediction) -> Tensor:
        # At full size the regularizers cost real time, so only a run that selects by the loss pays for them.
        if any(getattr(each, "monitor", None) == "val/loss" for each in callbacks_of(self.trainer, Callback)):
            return self._all_losses(prediction)["loss"]
        return torch.stack(list(self.base_losses(prediction).values())).sum()

    def _log_scores(self, stage: str) -> None:
        scores = self.argmax_scores.collect(self._decodes)
        if not scores["loss"].isfinite():
            raise OrdsegError(f"the {stage} loss is not finite, so the weights are broken; lower the learning rate")
        for name, value in scores.items():
            # The metrics have already summed their counts over the processes.
            self.log(f"{stage}/{name}", value, prog_bar=name in ("dice", "cs_argmax"), sync_dist=False)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return BudgetSchedule.attach(self.build_optimizer(), self.trainer)
