"""The loss of a training step: the base losses plus the trainer's regularizers."""

import torch
from lightning import LightningModule
from torch import Tensor

from ordseg.callbacks.lookup import callbacks_of, data_of, trainer_of
from ordseg.callbacks.prediction import Prediction
from ordseg.callbacks.regularizer import Regularizer
from ordseg.functional import cross_entropy
from ordseg.functional.heads import Head
from ordseg.functional.tensors import check_scores, without_autocast
from ordseg.order import ClassOrder


def regularized(
    module: LightningModule, prediction: Prediction, base: dict[str, Tensor], observed_order: ClassOrder | None
) -> dict[str, Tensor]:
    """Add the trainer's regularizers to a batch's losses. In a training step they are all logged, with the weights.

    Args:
        module: The module whose step this is.
        prediction: The batch.
        base: Its supervised losses by name.
        observed_order: The order with the training masks' real contacts allowed, for the automatic weights.

    Returns:
        The ``base`` losses, each regularizer's unweighted term, and under ``loss`` their weighted sum.
    """
    total = base_loss = torch.stack(list(base.values())).sum()
    terms: dict[str, Tensor] = dict(base)
    weights: dict[str, Tensor | float] = {}
    trainer = trainer_of(module)
    regularizers = callbacks_of(trainer, Regularizer)
    with_real_contacts = prediction.with_order(observed_order) if regularizers and observed_order else prediction
    for regularizer in regularizers:
        name = regularizer.name + (f"_{len(terms)}" if regularizer.name in terms else "")
        with without_autocast(prediction.logits):
            terms[name] = regularizer.term(with_real_contacts if regularizer.weight == "auto" else prediction)
        weights[name] = regularizer.current_weight(module.trainer, terms[name], base_loss, prediction.logits)
        total = total + weights[name] * terms[name]
    terms["loss"] = total
    if trainer and trainer.training:
        logged = {f"train/{name}": term for name, term in terms.items()}
        # Lightning would copy a plain number to the device, and wait for that.
        logged |= {f"weight/{name}": torch.zeros_like(total) + weight for name, weight in weights.items()}
        module.log_dict(logged, batch_size=1)
    return terms


def ordinal_loss(module: LightningModule, logits: Tensor, target: Tensor, order: ClassOrder | None = None) -> Tensor:
    """Compute cross-entropy plus the weighted term of each regularizer among the trainer's callbacks.

    This is the whole loss of a training step in a LightningModule of your own.

    Args:
        module: The module whose step this is.
        logits: ``(N, K, *spatial)``, before the softmax.
        target: ``(N, *spatial)`` labels, 255 where ignored.
        order: The class order; a chain by default.

    Returns:
        The loss, as a scalar.

    Example:
        >>> ordinal_loss(LightningModule(), torch.zeros(1, 4, 2, 3), torch.zeros(1, 2, 3))
        tensor(1.3863)
    """
    check_scores(logits, order)
    prediction = Prediction.of(logits, target, Head(order or ClassOrder.chain(logits.shape[1])))
    base = {"cross_entropy": cross_entropy(prediction.log_probs, prediction.target, validate_args=False)}
    data = data_of(trainer_of(module))
    observed_order = data.spec.observed_order if data and data.order == prediction.order else None
    return regularized(module, prediction, base, observed_order)["loss"]
