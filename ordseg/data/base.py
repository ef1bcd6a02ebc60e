"""The DataModule that every data set shares. A data set only says where its pairs are."""

import logging
import math
import os
from abc import ABC, abstractmethod
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from lightning import LightningDataModule
from lightning.pytorch.utilities import rank_zero_info
from torch.utils.data import DataLoader, Sampler

from ordseg.data.augmentation import Augmentation
from ordseg.data.batches import Batch, BatchDataset
from ordseg.data.catalogue import Catalogue
from ordseg.data.facts import mean_and_std
from ordseg.data.sampling import EvaluationBatches, Pick, TrainingBatches
from ordseg.data.spec import DataSpec
from ordseg.errors import OrdsegError
from ordseg.files.codes import Decoded, LabelCodes
from ordseg.files.geometry import Geometry, Size, choose_geometry, spread
from ordseg.files.images import PixelFormat
from ordseg.files.masks import read_mask
from ordseg.files.pairing import Found, Pair
from ordseg.files.reading import cpu_count, labels_of, read_all
from ordseg.files.splits import SPLITS, SplitRule, assign_splits, leaks
from ordseg.order import ClassOrder
from ordseg.scores import border_lengths

logger = logging.getLogger(__name__)


class OrdinalDataModule(LightningDataModule, ABC):
    """Checks every file, splits the pairs, and serves ``{"image", "mask"}`` batches.

    Training batches are resized or cropped, and augmented on the device. Validation and test batches are whole
    images at their own size, so that scores are those of ``ordseg predict``. Images keep their own values: the
    module standardises them.

    Args:
        order: The classes.
        codes: Their mask values.
        size: Resize images to this height and width, or to a square.
        crop: Train on windows of this size, and predict in tiles of it. With neither ``size`` nor ``crop``,
            the smallest size that thin layers survive is chosen, or else crops.
        batch_size: Images per step and process. By default 4 on a CPU, where small steps learn soonest, else 16.
        augment: The random changes to training batches.
        split: How to make the splits that the files do not give.
        unlabelled: A folder of images without masks, for the regularizers that need no labels.
        cache_gb: Memory per process for decoded images. Those that do not fit are read again each epoch.
        num_workers: Loader processes. By default none if everything fits the cache, else up to eight.
    """

    spec: DataSpec
    """What the model needs to know. ``setup`` works it out from the training images."""

    def __init__(
        self,
        order: ClassOrder,
        codes: LabelCodes,
        size: int | tuple[int, int] | None = None,
        crop: int | tuple[int, int] | None = None,
        batch_size: int | None = None,
        augment: Augmentation = Augmentation(),
        split: SplitRule = SplitRule(),
        unlabelled: str | Path | None = None,
        cache_gb: float = 4.0,
        num_workers: int | None = None,
    ) -> None:
        super().__init__()
        if batch_size is not None and batch_size < 1:
            raise OrdsegError(f"batch_size={batch_size} must be at least 1")
        self.order, self.codes = order, codes
        self.geometry = Geometry(_as_size("size", size), _as_size("crop", crop))
        self.batch_size, self.augment, self.split = batch_size, augment, split
        self.unlabelled, self.cache_gb, self.num_workers = unlabelled, cache_gb, num_workers
        self.pairs: list[Pair] = []
        self.splits: dict[str, list[int]] = {}
        self._random: tuple[int, np.random.Generator] | None = None

    @abstractmethod
    def find_pairs(self) -> Found:
        """The data set's images and masks. Nothing is read yet."""

    def read_labels(self, pair: Pair) -> Decoded:
        """The labels of a pair. Override this where they are built from several files."""
        return labels_of({tag: read_mask(path) for tag, path in pair.masks.items()}, self.order, self.codes)

    def setup(self, stage: str | None = None) -> None:
        """Read every file once. Anything wrong with them is raised now, all at once."""
        self._stage = stage or ""
        if not self.splits:
            self._scan()
            self._divide()
        has_test = ["test"] if self.split.test else []
        for split in {"fit": ["train", "val", *has_test], "validate": ["val"], "test": ["test"]}.get(stage or "", []):
            if not self.splits[split]:
                raise OrdsegError(
                    f"the {split} split is empty, with {len(self.pairs)} images in all; "
                    f"add images or groups, or mark some as {split} in index.csv"
                )

    def file_lists(self) -> dict[str, list[str]]:
        """The names in each split."""
        return {split: [self.pairs[k].name for k in indices] for split, indices in self.splits.items()}

    def train_dataloader(self) -> DataLoader[Batch]:
        size, crop = self.geometry
        # An epoch covers each image's area about once.
        labelled = [
            k for k in self.splits["train"] for _ in range(self._crops_in(size or self._catalogue.facts[k].shape))
        ]
        unlabelled = list(self._catalogue.unlabelled)
        sampler = TrainingBatches(labelled, unlabelled, self._batch_size, *self._ranks, _seed())
        sampler.set_epoch(self.trainer.current_epoch if self.trainer else 0)
        return self._loader(sampler, labelled + unlabelled, size, crop)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self.whole_images("val")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self.whole_images("test")

    def whole_images(self, split: str, *, distributed: bool = True) -> DataLoader[Batch]:
        """Each image of a split once, unchanged; shared out among the ranks if ``distributed``."""
        shapes = {k: self._catalogue.facts[k].shape for k in self.splits[split]}
        sampler = EvaluationBatches(shapes, 4 * self._batch_size, *(self._ranks if distributed else (1, 0)))
        return self._loader(sampler, self.splits[split], None, None)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        """Augment training batches, with draws that differ between ranks and repeat after a resume."""
        if not (self.trainer and self.trainer.training):
            return batch | {"mask": batch["mask"].long()}
        epoch = self.trainer.current_epoch
        if self._random is None or self._random[0] != epoch:
            self._random = epoch, np.random.default_rng([_seed(), epoch, self.trainer.global_rank, 1])
        bounds = self._pixels.low, self._pixels.high
        image, mask = self._augment.apply(batch["image"], batch["mask"], bounds, self._random[1])
        return batch | {"image": image, "mask": mask}

    def teardown(self, stage: str) -> None:
        self._random = None

    def state_dict(self) -> dict[str, Any]:
        """The split of each image, so that files added later cannot move one that was trained on."""
        held = {self._catalogue.digests[k]: split for split, indices in self.splits.items() for k in indices}
        return {"rule": asdict(self.split), "splits": held}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        held = state_dict["splits"]
        if not self.splits:
            return
        same_set = 2 * len(held.keys() & set(self._catalogue.digests)) > len(held)
        if same_set and state_dict["rule"] == asdict(self.split) and held != self.state_dict()["splits"]:
            self._divide(held)
        self._check_unseen({digest for digest, split in held.items() if split == "train"}, same_set)

    def _check_unseen(self, trained_on: set[str], same_set: bool) -> None:
        """Refuse to score training images, unless the user's own split or ``test: 1`` asks for just that."""
        scored = {"validate": ["val"], "test": ["test"]}.get(self._stage, ["val", "test"])
        digests = self._catalogue.digests
        seen = [(self.pairs[k], split) for split in scored for k in self.splits[split] if digests[k] in trained_on]
        if not seen:
            return
        leak = f"the checkpoint was trained on {len(seen)} of the images to score, such as {seen[0][0].name}"
        asked_for = self.split.test == 1 or all(pair.split == split for pair, split in seen)
        if same_set and not asked_for:
            raise OrdsegError(f"{leak}; use the data.split settings of its run's config.yaml")
        self._warn([leak])

    def _scan(self) -> None:
        found = self.find_pairs()
        if not any(self.geometry):
            likely = assign_splits(found.pairs, [pair.name for pair in found.pairs], self.split)
            known = [pair for pair, split in zip(found.pairs, likely, strict=True) if split != "test"] or found.pairs
            # What is wrong with these masks is reported below, with all the rest.
            masks = [each.labels for each in read_all(self.read_labels, [known[k] for k in spread(len(known))], [])]
            self.geometry = choose_geometry(masks, self.order) if masks else self.geometry
        self._catalogue = Catalogue(
            found, self.unlabelled, self.read_labels, len(self.order), self.geometry.size, self.cache_gb * 2**30
        )
        self.pairs = found.pairs
        self._warn(self._catalogue.notes)

    def _divide(self, remembered: dict[str, str] | None = None) -> None:
        """Make the splits, and work out the spec from the training images alone."""
        catalogue = self._catalogue
        digests = catalogue.digests[: len(self.pairs)]
        chosen = assign_splits(self.pairs, digests, self.split, remembered)
        catalogue.settle(chosen)
        self.splits = {split: [k for k in catalogue.labelled if chosen[k] == split] for split in SPLITS}
        self._warn(leaks(self.pairs, digests, chosen))

        train = [catalogue.facts[k] for k in self.splits["train"] or catalogue.labelled]
        contacts = np.sum([each.contacts for each in train], axis=0)
        same_type = [each.pixels for each in train if each.pixels.dtype == catalogue.pixels.dtype]
        self._pixels = replace(
            PixelFormat.shared_by(same_type or [catalogue.pixels]), channels=catalogue.pixels.channels
        )
        self._augment = self.augment.fitted_to(contacts)
        self.spec = DataSpec(
            self.order,
            self.codes,
            *mean_and_std(train, self._pixels),
            self._pixels,
            *self.geometry,
            flips=self._augment.flips,
            class_pixels=tuple(np.sum([each.class_pixels for each in train], axis=0).tolist()),
            borders=tuple(map(tuple, border_lengths(contacts).tolist())),
        )
        rank_zero_info(f"Images: {', '.join(f'{len(self.splits[split])} {split}' for split in SPLITS)}")

    def _warn(self, notes: list[str]) -> None:
        for note in notes if self._ranks[1] == 0 else ():
            logger.warning("Note: %s", note)

    def _crops_in(self, shape: Size) -> int:
        return max(1, round(math.prod(shape) / math.prod(self.geometry.crop or shape)))

    @property
    def _ranks(self) -> tuple[int, int]:
        return (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)

    @property
    def _device_type(self) -> str:
        return self.trainer.strategy.root_device.type if self.trainer else "cpu"

    @property
    def _batch_size(self) -> int:
        return self.batch_size or (4 if self._device_type == "cpu" else 16)

    def _loader(
        self, sampler: Sampler[list[Pick]], indices: list[int], size: Size | None, crop: Size | None
    ) -> DataLoader[Batch]:
        workers = self.num_workers
        if workers is None:
            share = cpu_count() // (self.trainer.num_devices if self.trainer else 1)
            few = sum(math.prod(self._catalogue.facts[k].shape) for k in set(indices)) < 2**26
            workers = 0 if self._catalogue.store.holds(indices, size) or few else max(1, min(8, share - 1))
        return DataLoader(
            BatchDataset(
                self._catalogue.store, [pair.name for pair in self._catalogue.pairs], self._pixels, size, crop
            ),
            batch_size=None,
            sampler=sampler,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=self._device_type == "cuda",
        )


def _as_size(argument: str, value: int | tuple[int, int] | None) -> Size | None:
    if value is None:
        return None
    height, width = (value, value) if isinstance(value, int) else value
    if min(height, width) < 2:
        raise OrdsegError(f"{argument}={value} must be at least 2 pixels")
    return height, width


def _seed() -> int:
    """The seed of ``seed_everything``, which all ranks share."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))
