"""Where a module's pipeline comes from: its ``order``, a DataModule, or a checkpoint."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from lightning import LightningModule
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor, nn

from ordseg.callbacks.ema import EMA
from ordseg.callbacks.lookup import callbacks_of, data_of, trainer_of
from ordseg.callbacks.regularizer import Regularizer
from ordseg.callbacks.schedule import schedule_of
from ordseg.catalog.spec import DataSpec
from ordseg.checkpoint import FORMAT_VERSION, KEY, migrate, read_checkpoint
from ordseg.errors import OrdsegError, WeightsError
from ordseg.functional.heads import create_head
from ordseg.metrics.argmax_scores import ArgmaxScores
from ordseg.models.factory import check_suits, freeze_unused
from ordseg.models.norm_activations import keep_activations
from ordseg.module.class_weights import class_weights_for
from ordseg.module.initial_weights import load_initial_weights
from ordseg.module.model_entry import ModelIdentity, arguments_for, changed_arguments, check_resumable, plain_arguments
from ordseg.module.own_callbacks import attach_own_callbacks
from ordseg.order import ClassOrder
from ordseg.pipeline import Pipeline, pipeline_of
from ordseg.report.findings import describe_geometry
from ordseg.rules.decode_modes import Enforcement
from ordseg.rules.verdicts import still_valid

logger = logging.getLogger(__name__)

_NO_RECORD_OF_INPUTS = (
    "Note: the model has no record of the values that it was trained on, so images reach it as they are. "
    "If your loader scaled them, declare that with `normalization`, or --scale, --mean and --std."
)


class PipelineModule(LightningModule, ABC):
    """Builds, saves and restores the pipeline of :class:`OrdinalSegmenter`, which adds the options and the steps.

    One rule decides the preprocessing. Until the weights are fitted, it is all the data's. From then on, the meaning
    of the input's values stays, and only a further fit takes another size and other contacts from its data.
    """

    pipeline: Pipeline | None
    class_weights: Tensor | None
    _splits: dict[str, Any] | None
    _resumed_with: dict[str, Any]  # the arguments in the checkpoint that the coming fit resumes

    @abstractmethod
    def build_network(self, in_channels: int, out_channels: int) -> nn.Module:
        """Make a new network."""

    @property
    def options(self) -> SimpleNamespace:
        """The arguments by name, with what has been changed in ``hparams`` since, as by Lightning's ``Tuner``."""
        changed = {name: value for name, value in self.hparams.items() if value is not self._first_hparams.get(name)}
        return SimpleNamespace(**{name: changed.get(name, value) for name, value in self._arguments.items()})

    @property
    def order(self) -> ClassOrder:
        """The declared class order."""
        return pipeline_of(self).spec.order

    @property
    def network(self) -> nn.Module:
        """The network inside the pipeline."""
        return pipeline_of(self).network

    @property
    def enforcement(self) -> Enforcement:
        """The rules that decoding enforces, and why."""
        return pipeline_of(self).enforcement(self.options.decode)

    @property
    def checks_range(self) -> bool:
        """Whether images on another scale than those of training are refused."""
        return "same_values" not in (self.options.assume or ())

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "network":
            super().__setattr__(name, value)
            return
        # torch would pass a property's setter by, and keep a second network that nothing runs.
        self._arguments["network"] = value
        if self.pipeline is not None:
            self.pipeline.add_module("network", value)

    def configure_model(self) -> None:
        if (trainer := trainer_of(self)) is None:
            return
        if data := data_of(trainer):
            data.load_state_dict(self._splits_seen())
            if self.pipeline is not None:
                self.pipeline.spec.check_fits(data.spec)
            if self.pipeline is not None and self.pipeline.is_fitted:
                self._take_declared_rules()
            else:
                self._build(self._spec_for(data.spec))
        elif self.pipeline is None:
            raise OrdsegError("the classes are unknown; use an ordseg DataModule, or pass `order` to the module")
        keep_activations(self.network)  # The user may have converted it in place.
        attach_own_callbacks(trainer, self.options, self._before_fit)
        check_suits(self.network, pipeline_of(self).spec.rank, data.batch_size if data and trainer.training else None)
        if trainer.training and trainer.world_size > 1:
            spec = pipeline_of(self).spec
            freeze_unused(self.network, spec.channels, spec.crop or spec.size)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = {"format": FORMAT_VERSION, "splits": self._splits_seen()} | asdict(
            ModelIdentity.of(type(self), self.options)
        )
        checkpoint[KEY] = checkpoint.get(KEY, {}) | entry | pipeline_of(self).describe()
        checkpoint["hyper_parameters"] = plain_arguments(self.hparams)
        for ema in callbacks_of(trainer_of(self), EMA):
            checkpoint["state_dict"].update(ema.average)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = migrate(checkpoint)[KEY]
        ModelIdentity.of(type(self), self.options).check_wrote(entry)
        spec = DataSpec.from_dict(entry["data"]).redeclared(self.options.normalization)
        if self.options.in_channels not in (None, spec.channels):
            raise OrdsegError(f"in_channels conflicts with the checkpoint's {spec.channels}; leave it out")
        self._build(spec).restore(entry)
        self._splits = entry["splits"]
        if data := data_of(trainer_of(self)):
            data.load_state_dict(self._splits)
        if not pipeline_of(self).knows_its_inputs:
            logger.warning(_NO_RECORD_OF_INPUTS)
        self._take_declared_rules()
        trainer = trainer_of(self)
        if trainer and trainer.state.fn == "fit":
            self._resumed_with = checkpoint["hyper_parameters"]
            for change in changed_arguments(self._resumed_with, self.hparams) if trainer.is_global_zero else ():
                logger.warning("Note: %s", change)

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return super().load_state_dict(state_dict, *args, **kwargs)
        except RuntimeError as error:
            raise WeightsError(f"the checkpoint's weights are those of another network: {str(error)[:300]}") from None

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
        """Build a trained module from a checkpoint that has been read.

        Args:
            checkpoint: What ``read_checkpoint`` gives.
            overrides: Arguments that replace the stored ones.

        Returns:
            The module, in evaluation mode.
        """
        module = cls(**arguments_for(cls, checkpoint) | overrides)
        module.on_load_checkpoint(checkpoint)
        module.load_state_dict(checkpoint["state_dict"])
        return module.eval()

    def _configure(self, arguments: dict[str, Any]) -> None:
        """Keep the constructor's arguments, and build the pipeline if they say enough for that."""
        # A subclass may take other values than it passes on, and then hparams holds those and not ours.
        self._arguments, self._first_hparams = arguments, dict(self.hparams)
        self._splits = None
        self._resumed_with = {}
        self.pipeline, options = None, self.options
        if options.order is not None:
            spec = DataSpec.for_own_loader(options.order, options.in_channels or 3, options.spatial_dims)
            self._build(spec.with_normalization(options.normalization))
            load_initial_weights(self, options)

    def _splits_seen(self) -> dict[str, Any]:
        """The DataModule's state at the last fit of these weights, which says what they have been trained on."""
        source = self.options.init_from  # A resumed fit no longer needs that file.
        if self._splits is None and source and Path(source).is_file():
            self._splits = read_checkpoint(source)[KEY]["splits"]
        return self._splits or {}

    def _spec_for(self, data: DataSpec) -> DataSpec:
        """The spec for training on a DataModule that has planned ``data``."""
        if self.pipeline is not None and self.pipeline.is_fitted:
            return self.pipeline.spec.continued_on(data)
        channels = self.options.in_channels if self.pipeline is None else self.pipeline.spec.channels
        return data.with_channels(channels or data.channels).with_normalization(self.options.normalization)

    def _take_declared_rules(self) -> None:
        """What the user declares now is what counts, also for a model that is only scored."""
        if data := data_of(trainer_of(self)):
            before = pipeline_of(self)
            before.spec.check_fits(data.spec)
            if (spec := before.spec.with_declared(data.declared_rules)) != before.spec:
                after = self._build(spec)
                after.restore(before.describe())
                if spec.rules and before.spec.rules:
                    after.verdicts = still_valid(before.verdicts, before.spec.rules, spec.rules, spec.rank)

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
        resumed_with, self._resumed_with = self._resumed_with, {}
        check_resumable(resumed_with, self.hparams, schedule_of(self.trainer) is not None)
        if not pipeline_of(self).is_fitted:
            if self.options.order is None:  # With an order, __init__ has loaded them.
                load_initial_weights(self, self.options)
        elif data := data_of(self.trainer):
            self._build(self._spec_for(data.spec))
        else:  # The user's own batches are neither resized nor cropped, so from now on no image is.
            self._build(replace(pipeline_of(self).spec, size=None, crop=None))
        if data := data_of(self.trainer):
            self._splits = data.state_dict()
        if not self.training:  # A loaded module is in evaluation mode, and Lightning would train it in that.
            self.train()
        if self.options.compile:
            self.network.compile()

        spec, base = pipeline_of(self).spec, ["cross-entropy", *(["soft Dice"] if self.options.dice_weight else [])]
        rank_zero_info(f"Classes: {spec.order}")
        rank_zero_info(describe_geometry(spec))
        rank_zero_info(f"Loss: {' + '.join([*base, *map(repr, callbacks_of(self.trainer, Regularizer))])}")
        rank_zero_info(str(self.enforcement))
