"""Which samples make each batch. A plan depends only on the seed, the epoch and the rank."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from torch.utils.data import DistributedSampler

from ordseg.files.geometry import Size

EVALUATION_PIXELS = 2**21
"""A batch of whole images holds at most this many pixels, or else one image."""


class Pick(NamedTuple):
    """One sample of a batch.

    Attributes:
        index: Its position in the store.
        corner: Where its crop lies, as shares of the free height and width.
        filler: It only evens out the ranks, and counts in no score.
    """

    index: int  # type: ignore[assignment]
    corner: tuple[float, float] = (0.0, 0.0)
    filler: bool = False


# Both are DistributedSamplers so that Lightning leaves them as they are.
class TrainingBatches(DistributedSampler[list[Pick]]):
    """Shuffled batches of equal size. The last wraps around, since batch norm fails on a batch of one."""

    def __init__(
        self,
        labelled: Sequence[int],
        unlabelled: Sequence[int],
        batch_size: int,
        ranks: int,
        rank: int,
        seed: int,
    ) -> None:
        super().__init__(labelled, ranks, rank, seed=seed)  # type: ignore[arg-type]
        self.labelled, self.unlabelled = labelled, unlabelled
        self.batch_size = min(batch_size, max(2, math.ceil(len(labelled) / ranks)))

    def __len__(self) -> int:
        return math.ceil(len(self.labelled) / (self.batch_size * self.num_replicas))

    def __iter__(self) -> Iterator[list[Pick]]:
        random = np.random.default_rng([self.seed, self.epoch])
        pools = [(self.labelled, self.batch_size), (self.unlabelled, math.ceil(self.batch_size / 2))]
        indices = np.concatenate(
            [np.resize(random.permutation(pool), (len(self), self.num_replicas, size)) for pool, size in pools if pool],
            axis=2,
        )
        corners = random.random((*indices.shape, 2))
        for batch, places in zip(indices[:, self.rank].tolist(), corners[:, self.rank].tolist(), strict=True):
            yield [Pick(index, tuple(place)) for index, place in zip(batch, places, strict=True)]


class EvaluationBatches(DistributedSampler[list[Pick]]):
    """Whole images, batched by size. Each is scored exactly once, however many ranks there are."""

    def __init__(self, shapes: Mapping[int, Size], batch_size: int, ranks: int, rank: int) -> None:
        super().__init__(shapes, ranks, rank, shuffle=False)  # type: ignore[arg-type]
        batches = []
        for shape, same in groupby(sorted(shapes, key=shapes.__getitem__), key=shapes.__getitem__):
            picks = [Pick(index) for index in same]
            step = max(1, min(batch_size, EVALUATION_PIXELS // math.prod(shape)))
            batches += [picks[start : start + step] for start in range(0, len(picks), step)]
        batches += [[batches[0][0]._replace(filler=True)]] * (-len(batches) % ranks)
        self.batches = batches[rank::ranks]

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[list[Pick]]:
        return iter(self.batches)
