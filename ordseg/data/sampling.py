"""Which samples make each batch. That depends only on the seed, the epoch and the process."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from torch.utils.data import DistributedSampler

from ordseg.grid import Shape

EVALUATION_PIXELS = 2**21
"""A batch of whole images holds at most this many pixels, or else one image."""

OVERLAP_PIXELS = 2**22
"""A larger batch is decoded before the network goes on, since two batches' scores might not fit in memory."""


class Pick(NamedTuple):
    """One sample of a batch.

    Attributes:
        position: Its place in the data set.
        corner: Where its crop lies, as a share of the room along each axis.
        filler: It only evens out the processes, and counts in no score.
    """

    position: int
    corner: Sequence[float] = ()
    filler: bool = False


# Both are DistributedSamplers so that Lightning leaves them as they are.
class TrainingBatches(DistributedSampler[list[Pick]]):
    """Shuffled batches of equal size. The last wraps around, since batch norm fails on a batch of one."""

    def __init__(
        self,
        labelled: Sequence[int],
        unlabelled: Sequence[int],
        batch_size: int,
        spatial_axes: int,
        processes: int,
        process: int,
        seed: int,
    ) -> None:
        super().__init__(labelled, processes, process, seed=seed)  # type: ignore[arg-type]
        self.labelled, self.unlabelled, self.spatial_axes = labelled, unlabelled, spatial_axes
        self.batch_size = min(batch_size, max(2, math.ceil(len(labelled) / processes)))

    def __len__(self) -> int:
        return math.ceil(len(self.labelled) / (self.batch_size * self.num_replicas))

    def __iter__(self) -> Iterator[list[Pick]]:
        random = np.random.default_rng([self.seed, self.epoch])
        pools = [(self.labelled, self.batch_size), (self.unlabelled, math.ceil(self.batch_size / 2))]
        positions = np.concatenate(
            [np.resize(random.permutation(pool), (len(self), self.num_replicas, size)) for pool, size in pools if pool],
            axis=2,
        )
        corners = random.random((*positions.shape, self.spatial_axes))
        for batch, its_corners in zip(positions[:, self.rank], corners[:, self.rank], strict=True):
            yield list(map(Pick, batch.tolist(), its_corners.tolist()))


class EvaluationBatches(DistributedSampler[list[Pick]]):
    """Whole images, batched by shape. Each is scored exactly once, however many processes there are."""

    def __init__(self, shapes: Sequence[Shape], batch_size: int, processes: int, process: int) -> None:
        super().__init__(shapes, processes, process, shuffle=False)  # type: ignore[arg-type]
        by_shape = sorted(range(len(shapes)), key=shapes.__getitem__)
        shares = [_batches_of(by_shape[first::processes], shapes, batch_size) for first in range(processes)]
        missing = max(map(len, shares)) - len(shares[process])
        smallest = min(by_shape, key=lambda position: math.prod(shapes[position]), default=0)
        self.batches = shares[process] + [[Pick(smallest, filler=True)]] * missing

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[list[Pick]]:
        return iter(self.batches)


def _batches_of(positions: Sequence[int], shapes: Sequence[Shape], batch_size: int) -> list[list[Pick]]:
    batches = []
    for shape, same in groupby(positions, key=shapes.__getitem__):
        picks = [Pick(position) for position in same]
        step = max(1, min(batch_size, EVALUATION_PIXELS // math.prod(shape)))
        batches += [picks[start : start + step] for start in range(0, len(picks), step)]
    return batches
