"""DataLoaders over a plan's samples, for one process among a Trainer's."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

from lightning import Trainer
from torch.utils.data import DataLoader, Sampler

from ordseg.catalog.plan import Plan
from ordseg.catalog.records import Record
from ordseg.data.batches import Batch, BatchDataset
from ordseg.data.sampling import EvaluationBatches, Pick, TrainingBatches
from ordseg.data.source import SampleSource
from ordseg.files.parallel import cpu_count

_FEW_PIXELS = 2**26  # Reading these again takes less time than starting workers.
_PIXELS_IN_MEMORY = 2**30  # A larger cache may have to come from the disk, which workers should wait for.

_LARGEST_AHEAD = 2**24  # Each worker keeps two batches ready.


@dataclass(frozen=True)
class Loaders:
    """Builds a DataModule's loaders. ``batch_size`` and ``num_workers`` are its options of those names."""

    source: SampleSource
    plan: Plan
    trainer: Trainer | None
    batch_size: int | None
    num_workers: int | None

    def for_training(self, labelled: Sequence[Record], unlabelled: Sequence[Record]) -> DataLoader[Batch]:
        """Shuffled batches, resized or cropped. An epoch covers each labelled image's area about once."""
        spec = self.plan.spec
        dataset = BatchDataset(self.source, [*labelled, *unlabelled], self.plan.pixels, spec.size, spec.crop)
        positions = []
        for position, grid in enumerate(dataset.grids[: len(labelled)]):
            crops = max(1, round(grid.pixels / math.prod(spec.crop))) if spec.crop else 1
            positions += [position] * crops
        further = range(len(labelled), len(dataset.records))
        sampler = TrainingBatches(positions, further, self._batch_size, spec.rank, *self._process, global_seed())
        sampler.set_epoch(self.trainer.current_epoch if self.trainer else 0)
        return self._loader(dataset, sampler)

    def of_whole_images(self, records: Sequence[Record], distributed: bool) -> DataLoader[Batch]:
        """Each image once, unchanged; shared out among the processes if ``distributed``."""
        shapes = [record.grid.shape for record in records]
        sampler = EvaluationBatches(shapes, 4 * self._batch_size, *(self._process if distributed else (1, 0)))
        return self._loader(BatchDataset(self.source, records, self.plan.pixels), sampler)

    @property
    def _process(self) -> tuple[int, int]:
        return (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)

    @property
    def _device_type(self) -> str:
        return self.trainer.strategy.root_device.type if self.trainer else "cpu"

    @property
    def _batch_size(self) -> int:
        return self.batch_size or (4 if self._device_type == "cpu" else 16)

    def _default_workers(self, dataset: BatchDataset) -> int:
        few = sum(record.grid.pixels for record in dataset.records) < _FEW_PIXELS
        if few or (sum(grid.pixels for grid in dataset.grids) < _PIXELS_IN_MEMORY and dataset.is_cached):
            return 0
        if not dataset.crop and max(grid.pixels for grid in dataset.grids) > _LARGEST_AHEAD:
            return 0
        return max(1, min(8, cores_per_rank(self.trainer.num_devices if self.trainer else 1) - 1))

    def _loader(self, dataset: BatchDataset, sampler: Sampler[list[Pick]]) -> DataLoader[Batch]:
        workers = self._default_workers(dataset) if self.num_workers is None else self.num_workers
        return DataLoader(
            dataset,
            batch_size=None,
            sampler=sampler,
            collate_fn=dict,  # The data set makes whole batches, so there is nothing to collate.
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=self._device_type == "cuda",
        )


def cores_per_rank(ranks_on_node: int) -> int:
    """A rank's share of the cores. ``srun`` may have bound it to that share already."""
    if per_task := os.environ.get("SLURM_CPUS_PER_TASK"):
        tasks = int(os.environ.get("SLURM_NTASKS", 1))
        return min(cpu_count(), int(per_task) // (ranks_on_node if tasks == 1 else 1))
    return min(cpu_count(), int(os.environ.get("SLURM_CPUS_ON_NODE", cpu_count())) // ranks_on_node)


def global_seed() -> int:
    """The seed of ``seed_everything``, which all processes share."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))
