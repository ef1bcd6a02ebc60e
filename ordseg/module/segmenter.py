"""The LightningModule: its options, its steps, and where its pipeline comes from."""

from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self, get_args

import torch
from lightning import Callback, LightningModule
from lightning.pytorch.utilities import rank_zero_info
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from ordseg.callbacks.ema import EMA
from ordseg.callbacks.lookup import callbacks_of, data_of, pipeline_of, trainer_of
from ordseg.callbacks.regularizer import Prediction, Regularizer, regularized
from ordseg.callbacks.schedule import BudgetSchedule
from ordseg.catalog.normalization import Normalization
from ordseg.catalog.recipe import RECIPE
from ordseg.catalog.spec import DataSpec
from ordseg.checkpoint import FORMAT_VERSION, KEY, migrate, read_checkpoint
from ordseg.data.batches import Batch
from ordseg.errors import OrdsegError, check_choice
from ordseg.functional import soft_dice_loss
from ordseg.functional.consistent_labels import make_consistent
from ordseg.functional.heads import HeadName, create_head
from ordseg.functional.tensor_counts import most_probable
from ordseg.functional.tensors import without_autocast
from ordseg.metrics.argmax_scores import ArgmaxScores
from ordseg.models.factory import check_suits, create_network, freeze_unused
from ordseg.module.class_weights import ClassWeights, class_weights_for
from ordseg.module.decode_modes import Decode, describe_decoding, enforced_order
from ordseg.module.initial_weights import load_initial_weights, pretrained_encoder
from ordseg.module.model_entry import ModelIdentity, arguments_for, plain_arguments
from ordseg.module.own_callbacks import attach_own_callbacks
from ordseg.order import ClassOrder
from ordseg.pipeline import Pipeline
from ordseg.report.findings import describe_geometry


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
        start_scale: Progressive resizing. With the default schedule, training begins on images or crops this much
            smaller, and has their full size for the last third of the budget. 1 switches that off.
        average_weights: With the default schedule, validate and keep an EMA of the weights.
        init_from: A checkpoint to fine-tune. Its classes may differ.
        compile: Run the network through ``torch.compile`` in training.
        normalization: What your own loader does to the values of the image files, so that prediction does the
            same. With an ordseg DataModule, it replaces the mean and the deviation of the training images.
        spatial_dims: With ``order``: 2 for pictures, or 3 for volumes and a 3D ``network``.

    Attributes:
        pipeline: The preprocessing, the network and the head. None until the classes are known.
        options: The arguments above, by name.

    Example:
        >>> module = OrdinalSegmenter(ClassOrder.chain(4), in_channels=1, encoder_weights=None)
        >>> module(torch.rand(2, 1, 40, 56)).shape
        torch.Size([2, 4, 40, 56])
    """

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
        dice_weight: float = RECIPE.dice_weight,
        lr: float = 1e-2,
        encoder_lr_factor: float = 0.1,
        weight_decay: float = 1e-2,
        start_scale: float = 0.5,
        average_weights: bool = True,
        init_from: str | Path | None = None,
        compile: bool = False,
        normalization: Normalization | None = None,
        spatial_dims: int = 2,
    ) -> None:
        # A subclass may take other values than it passes on, and then hparams holds its own. These are ours.
        arguments = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        check_choice("head", head, get_args(HeadName))
        check_choice("decode", decode, get_args(Decode))
        if min(lr, encoder_lr_factor, weight_decay, dice_weight) < 0 or not 0 < start_scale <= 1:
            raise OrdsegError("rates and weights must not be negative, and start_scale must be above 0 and at most 1")
        self.options = SimpleNamespace(**arguments)
        self.save_hyperparameters(ignore=["order", "network", "normalization"], logger=False)
        self.pipeline: Pipeline | None = None
        if order is not None:
            self._build(
                DataSpec.for_own_loader(order, in_channels or 3, spatial_dims).with_normalization(normalization)
            )
            load_initial_weights(self, self.options)

    @property
    def order(self) -> ClassOrder:
        """The declared class order."""
        return pipeline_of(self).spec.order

    @property
    def network(self) -> nn.Module:
        """The network inside the pipeline."""
        return pipeline_of(self).network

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
            losses["soft_dice"] = self.options.dice_weight * soft_dice_loss(prediction.probs, target)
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
        """Choose the labels that the user gets.

        Args:
            log_probs: ``(N, K, *spatial)``, at the images' own size.
            argmax: ``(N, *spatial)``, their most probable classes.

        Returns:
            ``(N, *spatial)`` labels.
        """
        order = enforced_order(self.options.decode, pipeline_of(self).spec)
        return make_consistent(argmax, log_probs, order) if order else argmax

    def spec_for(self, data: DataSpec) -> DataSpec:
        """Choose the preprocessing for a DataModule's data.

        Args:
            data: The spec that the DataModule has planned.

        Returns:
            The spec to build the pipeline from.
        """
        if self.pipeline is not None and self.pipeline.is_fitted:
            return self.pipeline.spec.continued_on(data)
        channels = self.options.in_channels if self.pipeline is None else self.pipeline.spec.channels
        return data.with_channels(channels or data.channels).with_normalization(self.options.normalization)

    # The steps.

    def forward(self, images: Tensor) -> Tensor:
        """Logits of a batch as training sees it, at the same size."""
        pipeline, trainer = pipeline_of(self), trainer_of(self)
        if trainer and trainer.training:
            pipeline.observe(images)
        logits: Tensor = pipeline(images)
        return logits

    def predict_logits(self, images: Tensor, flips: bool = False) -> Tensor:
        """Logits of whole, converted images at their own size. See :meth:`Pipeline.infer`."""
        return pipeline_of(self).infer(images, flips, forward=self)

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        prediction = Prediction.of(self(self._inputs(batch)), batch["mask"], pipeline_of(self).head)
        terms = self._all_losses(prediction)
        return {name: term if name == "loss" else term.detach() for name, term in terms.items()}

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        return self._evaluate(batch)

    def test_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        with without_autocast(batch["image"]):  # as Predictor does, so that its masks have these scores
            return self._evaluate(batch)

    def predict_step(self, batch: Batch, batch_idx: int) -> Tensor:
        log_probs = pipeline_of(self).head.log_probs(self.predict_logits(self._inputs(batch)))
        return self.decode(log_probs, most_probable(log_probs)).long()

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _inputs(self, batch: Batch) -> Tensor:
        """The images of any step's batch, in the values that the weights know."""
        pipeline, pixels = pipeline_of(self), batch.get("pixel_format")
        own_loader = pixels is None and pipeline.spec.pixels is None
        images: Tensor = batch["image"]
        return images if own_loader else pipeline.convert(images, pixels)

    def _all_losses(self, prediction: Prediction) -> dict[str, Tensor]:
        return regularized(self, prediction, self.base_losses(prediction), pipeline_of(self).spec.observed_order)

    @property
    def _decodes(self) -> bool:
        # Decoding would slow every validation of a fit down, and an early, noisy network most of all.
        return self.trainer.state.fn != "fit"

    def _evaluate(self, batch: Batch) -> dict[str, Tensor]:
        prediction = Prediction.of(self.predict_logits(self._inputs(batch)), batch["mask"], pipeline_of(self).head)
        # At full size the regularizers cost real time, so only a run that selects by the loss pays for them.
        watched = any(getattr(each, "monitor", None) == "val/loss" for each in callbacks_of(self.trainer, Callback))
        if watched:
            loss = self._all_losses(prediction)["loss"]
        else:
            loss = torch.stack(list(self.base_losses(prediction).values())).sum()
        argmax = most_probable(prediction.log_probs)
        self.argmax_scores.update(prediction.probs, argmax, prediction.target.byte(), loss, self._decodes)
        return {"labels": self.decode(prediction.log_probs, argmax).byte() if self._decodes else argmax}

    def _log_scores(self, stage: str) -> None:
        scores = self.argmax_scores.collect(self._decodes)
        if not scores["loss"].isfinite():
            raise OrdsegError(f"the {stage} loss is not finite, so the weights are broken; lower the learning rate")
        for name, value in scores.items():
            # The metrics have already summed their counts over the processes.
            self.log(f"{stage}/{name}", value, prog_bar=name in ("dice", "cs_argmax"), sync_dist=False)

    # Where the pipeline comes from: `order`, a DataModule, or a checkpoint.

    def configure_model(self) -> None:
        if (trainer := trainer_of(self)) is None:
            return
        if data := data_of(trainer):
            if self.pipeline is not None:
                self.pipeline.spec.check_fits(data.spec)
            if self.pipeline is None or not self.pipeline.is_fitted:
                self._build(self.spec_for(data.spec))
        elif self.pipeline is None:
            raise OrdsegError("the classes are unknown; use an ordseg DataModule, or pass `order` to the module")
        attach_own_callbacks(trainer, self.options, self._before_fit)
        check_suits(self.network, pipeline_of(self).spec.rank, data.batch_size if data and trainer.training else None)
        if trainer.training and trainer.world_size > 1:
            freeze_unused(self.network, pipeline_of(self).spec.channels)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return BudgetSchedule.attach(self.build_optimizer(), self.trainer)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = {"format": FORMAT_VERSION} | asdict(ModelIdentity.of(type(self), self.options))
        checkpoint[KEY] = checkpoint.get(KEY, {}) | entry | pipeline_of(self).describe()
        checkpoint["hyper_parameters"] = plain_arguments(self.hparams)
        for ema in callbacks_of(trainer_of(self), EMA):
            checkpoint["state_dict"].update(ema.average)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = migrate(checkpoint)[KEY]
        ModelIdentity.of(type(self), self.options).check_wrote(entry)
        stored = DataSpec.from_dict(entry["data"])
        spec = stored.with_normalization(self.options.normalization)
        if (spec.mean, spec.std) != (stored.mean, stored.std):
            raise OrdsegError("the checkpoint knows its images' mean and deviation already; leave normalization out")
        if data := data_of(trainer_of(self)):
            spec.check_fits(data.spec)
            spec = replace(spec, order=data.order)  # The contacts that the user allows now are those that count.
        self._build(spec).restore(entry)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: str | Path, map_location: Any = None, **kwargs: Any) -> Self:  # type: ignore[override]
        """Load a trained module. Unlike Lightning's own loader, this imports nothing that the file names.

        Args:
            checkpoint_path: The file.
            map_location: The device to put the module on.
            kwargs: Arguments that replace the stored ones.

        Returns:
            The module, in evaluation mode.
        """
        return cls.restore(read_checkpoint(checkpoint_path), **kwargs).to(map_location)

    @classmethod
    def restore(cls, checkpoint: dict[str, Any], **overrides: Any) -> Self:
        """The trained module, from a checkpoint that has been read. ``overrides`` replace its arguments."""
        module = cls(**arguments_for(cls, checkpoint) | overrides)
        module.on_load_checkpoint(checkpoint)
        try:
            module.load_state_dict(checkpoint["state_dict"])
        except RuntimeError as error:
            trained = checkpoint[KEY]["network"] or checkpoint[KEY]["module"]
            raise OrdsegError(f"the checkpoint's weights are those of {trained}: {str(error)[:300]}") from None
        return module.eval()

    def _build(self, spec: DataSpec) -> Pipeline:
        """Make the pipeline of ``spec`` and what depends on it. A network that has the right channels is kept."""
        head, before = create_head(self.options.head, spec.order), self.pipeline
        if before is not None and (before.spec.channels, before.head.channels) == (spec.channels, head.channels):
            pipeline = before.with_spec(spec, head)
        else:
            given = self.options.network
            pipeline = Pipeline(
                spec, self.build_network(spec.channels, head.channels) if given is None else given, head
            )
        self.pipeline = pipeline.to(self.device)
        self.argmax_scores = ArgmaxScores(spec.order).to(self.device)
        weights = class_weights_for(self.options.class_weights, spec, self.device)
        self.register_buffer("class_weights", weights, persistent=False)
        return pipeline

    def _before_fit(self) -> None:
        """Only now is it known whether a checkpoint was restored, and which split the DataModule ends up with."""
        if not pipeline_of(self).is_fitted:
            if self.options.order is None:  # With an order, __init__ has loaded them.
                load_initial_weights(self, self.options)
        elif data := data_of(self.trainer):
            self._build(self.spec_for(data.spec))
        if not self.training:  # A loaded module is in evaluation mode, and Lightning would train it in that.
            self.train()
        if self.options.compile:
            self.network.compile()

        spec, base = pipeline_of(self).spec, ["cross-entropy", *(["soft Dice"] if self.options.dice_weight else [])]
        rank_zero_info(f"Classes: {spec.order}")
        rank_zero_info(describe_geometry(spec))
        rank_zero_info(f"Loss: {' + '.join([*base, *map(repr, callbacks_of(self.trainer, Regularizer))])}")
        rank_zero_info(describe_decoding(self.options.decode, spec))
