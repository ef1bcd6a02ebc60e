"""Removing the forbidden contacts of one image: exactly where the order permits that, and else greedily."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ordseg.decoding.greedy import repair
from ordseg.decoding.labelling import Labelling
from ordseg.decoding.mincut import Chain, solve
from ordseg.order import ClassOrder
from ordseg.sample import Labels
from ordseg.scores import forbidden_pixels


def remove_forbidden_contacts(
    argmax: Labels, log_probs: Callable[[], NDArray[np.float32]], order: ClassOrder
) -> Labels:
    """Relabel a mask so that no two neighbours form a forbidden contact.

    Args:
        argmax: Each pixel's most probable label.
        log_probs: Gives the ``(K, *spatial)`` log-probabilities. It is called only if there is something to
            remove, since they may have to come from a GPU.
        order: The class order.

    Returns:
        Consistent labels, which are ``argmax`` itself if that was consistent.
    """
    clashing = np.flatnonzero(forbidden_pixels(argmax, order))
    if not clashing.size:
        return argmax
    labelling = Labelling(argmax.copy(), log_probs(), order)
    if chain := Chain.of(order):
        clashing = solve(labelling, clashing, chain)
    repair(labelling, clashing)
    return labelling.labels.reshape(argmax.shape)
