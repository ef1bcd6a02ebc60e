"""The callbacks that the module brings to any Trainer."""

from collections.abc import Callable
from types import SimpleNamespace

from lightning import Callback, LightningModule, Trainer

from ordseg.callbacks.ema import EMA
from ordseg.callbacks.guards import FiniteLoss
from ordseg.callbacks.input_conversion import InputConversion
from ordseg.callbacks.lookup import callbacks_of, set_callbacks
from ordseg.callbacks.mask_scores import MaskScores
from ordseg.callbacks.progressive_resizing import ProgressiveResizing
from ordseg.callbacks.resuming import NewBudget, ShuffleByEpoch
from ordseg.callbacks.validation_timing import ValidateLastStep
from ordseg.module.rule_trial import RuleTrial


class BeforeFit(Callback):
    """Calls a function once any checkpoint is restored. A subclass may override the module's own hook for that."""

    def __init__(self, function: Callable[[], None]) -> None:
        self.function = function

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.function()


_OWN_KINDS = (
    *(BeforeFit, NewBudget, ShuffleByEpoch, InputConversion, FiniteLoss),
    *(ProgressiveResizing, ValidateLastStep, EMA, RuleTrial),
)


def attach_own_callbacks(trainer: Trainer, options: SimpleNamespace, before_fit: Callable[[], None]) -> None:
    """Put the module's callbacks around the user's, in place of those from an earlier call.

    This is not done by ``configure_callbacks``, which evicts callbacks of the user's, and which subclasses override.
    """
    callbacks = [each for each in callbacks_of(trainer, Callback) if not isinstance(each, _OWN_KINDS)]
    if trainer.state.fn == "fit":
        first = [BeforeFit(before_fit), NewBudget(trainer), ShuffleByEpoch(), FiniteLoss()]
        # The EMA comes after the callbacks of the user, so that they see and save the average when a validation ends.
        trial = [RuleTrial()] if options.decode == "auto" else []
        ema = [EMA()] if options.average_weights else []
        last = [ProgressiveResizing(options.start_scale), ValidateLastStep(), *ema, *trial]
        callbacks = [*first, *callbacks, *last]
    elif not callbacks_of(trainer, MaskScores):
        callbacks = [MaskScores(), *callbacks]
    set_callbacks(trainer, [InputConversion(), *callbacks])
