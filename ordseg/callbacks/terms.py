"""The regularizers that ship with ordseg."""

from typing import Any, get_args

from torch import Tensor
from torch.nn.functional import nll_loss

from ordseg.callbacks.prediction import Prediction
from ordseg.callbacks.regularizer import Regularizer, Weight
from ordseg.errors import check_choice
from ordseg.functional import csdt_loss, csnp_loss, forbidden_contacts, o2_loss
from ordseg.functional.losses import CsdtForm
from ordseg.functional.tensor_counts import most_probable
from ordseg.order import IGNORE


class O2(Regularizer):
    """Asks each pixel's probabilities to have one peak, at its true class.

    Args:
        weight: A number, or ``auto``.
        margin: The least rise or fall between neighbouring classes that goes unpunished.
        kwargs: The other options of :class:`Regularizer`.

    Example:
        >>> O2(weight=10, margin=0.1)
        O2(weight=10, warmup_steps=0, share=0.1, max_weight=10000.0, margin=0.1)
    """

    def __init__(self, weight: Weight = "auto", margin: float = 0.05, **kwargs: Any) -> None:
        super().__init__(weight=weight, **kwargs)
        self.margin = margin

    def term(self, prediction: Prediction) -> Tensor:
        return o2_loss(prediction.probs, prediction.target, prediction.order, margin=self.margin, validate_args=False)


class CSNP(Regularizer):
    """Punishes neighbouring pixels for likely being a forbidden pair. Needs no labels.

    Args:
        weight: A number, or ``auto``.
        share: For ``auto``. At the 0.1 of the other terms it removes few contacts.
        max_weight: For ``auto``. Far larger weights keep the network from drawing any border at all.
        kwargs: The other options of :class:`Regularizer`.

    Example:
        >>> CSNP(warmup_steps=200)
        CSNP(weight=auto, warmup_steps=200, share=0.5, max_weight=10)
    """

    def __init__(self, weight: Weight = "auto", share: float = 0.5, max_weight: float = 10, **kwargs: Any) -> None:
        super().__init__(weight=weight, share=share, max_weight=max_weight, **kwargs)

    def term(self, prediction: Prediction) -> Tensor:
        return csnp_loss(prediction.probs, prediction.order, valid=prediction.valid, validate_args=False)


class CSDT(Regularizer):
    """Punishes a class for being likely near one that it must not touch. Needs no labels.

    Args:
        weight: A number, or ``auto``.
        form: ``proximity``, behind the paper's tables, or ``distance``, its equation.
        threshold: The probability above which a class is taken to be present.
        max_distance: The distance in pixels beyond which classes are far enough apart.
        kwargs: The other options of :class:`Regularizer`.

    Example:
        >>> CSDT(form="distance").form
        'distance'
    """

    def __init__(
        self,
        weight: Weight = "auto",
        form: CsdtForm = "proximity",
        threshold: float = 0.5,
        max_distance: float = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight=weight, **kwargs)
        check_choice("form", form, get_args(CsdtForm))
        self.form, self.threshold, self.max_distance = form, threshold, max_distance

    def term(self, prediction: Prediction) -> Tensor:
        return csdt_loss(
            prediction.probs,
            prediction.order,
            form=self.form,
            threshold=self.threshold,
            max_distance=self.max_distance,
            valid=prediction.valid,
            validate_args=False,
        )


class CriticalPixels(Regularizer):
    """Extra cross-entropy on the pixels whose predicted label is in a forbidden contact (Gupta et al. 2022).

    It pulls towards the truth, so it has no reason to invent a band of a middle class.

    Args:
        weight: A number, or ``auto``.
        warmup_steps: The weight grows from 0 to its full value over this many optimizer steps.
        share: For ``auto``, the term's gradient as a share of the base loss's.
        max_weight: The cap on an automatic weight.

    Example:
        >>> CriticalPixels(weight=0.5).name
        'criticalpixels'
    """

    def term(self, prediction: Prediction) -> Tensor:
        unknown = prediction.target == IGNORE
        labels = most_probable(prediction.log_probs).masked_fill_(unknown, IGNORE)
        target = prediction.target.masked_fill(~forbidden_contacts(labels, prediction.order), IGNORE)
        total = nll_loss(prediction.log_probs, target, ignore_index=IGNORE, reduction="none").sum()
        return total / (~unknown).sum().clamp(min=1)
