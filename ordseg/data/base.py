"""The DataModule that every data set shares. A data set only says where its pairs are."""

import logging
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from lightning import LightningDataModule
from lightning.pytorch.utilities import rank_zero_info
from numpy.typing import NDArray
from torch.utils.data import DataLoader

from ordseg.catalog.augmentation import Augmentation
from ordseg.catalog.data_folder import unlabelled_pairs
from ordseg.catalog.division import Splits, with_what_names_say
from ordseg.catalog.geometry import Size, check_size, shape_of
from ordseg.catalog.group_column import GIVEN
from ordseg.catalog.notes import notes_on
from ordseg.catalog.plan import Plan, make_plan
from ordseg.catalog.reader import SampleReader
from ordseg.catalog.recipe import RECIPE
from ordseg.catalog.records import Record
from ordseg.catalog.remembered_splits import RememberedSplits
from ordseg.catalog.scan import OnSample, Scan, scan_files, state_of_files
from ordseg.catalog.spec import DataSpec
from ordseg.catalog.splits import SplitRule, assign_splits
from ordseg.data.batches import Batch
from ordseg.data.loaders import Loaders, global_seed
from ordseg.data.sample_cache import SampleCache
from ordseg.data.source import SampleSource
from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes, MaskLabels, Value
from ordseg.files.images import read_sample
from ordseg.files.labels import labels_of
from ordseg.files.pairing import Found, Pair
from ordseg.files.truth import read_masks
from ordseg.order import ClassOrder
from ordseg.rules.declared import DeclaredRules
from ordseg.sample import Sample
from ordseg.transforms import augment
from ordseg.transforms.large_scores import MOST_VALUES_AT_ONCE

logger = logging.getLogger(__name__)

_SCORED_SPLIT = {"validate": "val", "test": "test"}
_CACHE_IS_FULL = "the cache in {} is full, so some files are read at every use; raise cache_gb, or set TMPDIR"


class OrdinalDataModule(LightningDataModule, ABC):
    """Checks every file, splits the pairs, and serves ``{"image", "mask"}`` batches.

    Training batches are resized or cropped, and augmented on the device. Validation and test batches are whole
    images at their own size, so that scores are those of ``ordseg predict``. Images keep their own values: the
    module standardises them.

    Args:
        order: The classes.
        codes: Their mask values: for each class a number, a colour, or a list of those to merge.
        size: Resize images to this height and width, or to a square.
        crop: Train on windows of this size, and predict with a sliding window of it. With neither ``size`` nor
            ``crop``, the smallest size that thin layers survive is chosen, or else crops.
        batch_size: Images per step and process. By default 4 on a CPU, where small steps learn soonest, else 16.
        augment: The random changes to training batches.
        split: How to make the splits that the files do not give.
        unlabelled: A folder of images without masks, for the regularizers that need no labels.
        cache_gb: The most space in the temporary folder for images that have been read. By default half of what
            is free. Those that do not fit are read again each time.
        num_workers: Loader processes. By default none if the cache is small and whole, else up to eight.
        stack: The classes that each column passes through, in order; one may repeat. This and the following rules
            are learnt from the training masks where they are left out. An empty value means that there is none.
        stack_axis: The direction of those columns.
        may_vanish: The layers that may thin to nothing, by name, or by their place in ``stack`` counted from 0.
        max_step: The pixels that a surface may move between neighbouring columns: one number or one for each
            surface, along every axis or by the name of one.
        free: The classes that may interrupt the others anywhere.
        pieces: By class, the most connected pieces that it has together with all that lies inside it.
        forbid: Further pairs of classes that never touch, along any axis or by the name of one.
        learn_rules: Whether to learn the rules that are left out, and to try all on validation.
        group_by: What keeps images in one split. ``auto`` takes the groups that are given, or else an identifier in
            the names, and adds near-identical images. ``name`` settles a doubt for the names, ``given`` guesses
            nothing, and any other value is a column of the index.

    Attributes:
        scan: What is known about each file. ``setup`` makes this and the next two.
        splits: The images of each split.
        plan: The choices that follow from the training images.

    Example:
        >>> class Eyes(OrdinalDataModule):
        ...     def __init__(self, **kwargs):
        ...         super().__init__(ClassOrder.chain(["sclera", "iris", "pupil"]), [0, 128, 255], **kwargs)
        ...
        ...     def find_pairs(self):
        ...         photos = sorted(Path("eyes").glob("*.jpg"))
        ...         return Found([Pair(path.stem, path, {"": path.with_suffix(".png")}) for path in photos])
        >>> print(Eyes(size=128).order)
        sclera > iris > pupil
    """

    scan: Scan
    splits: Splits
    plan: Plan

    def __init__(
        self,
        order: ClassOrder,
        codes: LabelCodes | Sequence[Value],
        size: Size | None = None,
        crop: Size | None = None,
        batch_size: int | None = None,
        augment: Augmentation = Augmentation(),
        split: SplitRule = SplitRule(),
        unlabelled: str | Path | None = None,
        cache_gb: float | None = None,
        num_workers: int | None = None,
        stack: list[str] | None = None,
        stack_axis: Literal["vertical", "horizontal", "depth"] | None = None,
        may_vanish: list[int | str] | None = None,
        max_step: int | list[int] | dict[str, int | list[int]] | None = None,
        free: list[str] | None = None,
        pieces: dict[str, int] | None = None,
        forbid: list[tuple[str, str]] | dict[str, list[tuple[str, str]]] | None = None,
        learn_rules: bool = RECIPE.data["learn_rules"],
        group_by: str = RECIPE.data["group_by"],
    ) -> None:
        super().__init__()
        if batch_size is not None and batch_size < 1:
            raise OrdsegError(f"batch_size={batch_size} must be at least 1")
        self.order, self.codes = order, codes if isinstance(codes, LabelCodes) else LabelCodes.parse(codes)
        if len(self.codes.classes) != len(order):
            raise OrdsegError(f"there are mask values for {len(self.codes.classes)} classes, but {len(order)} classes")
        self.size, self.crop = check_size("size", size), check_size("crop", crop)
        self.batch_size = batch_size
        self.augment = Augmentation(**augment) if isinstance(augment, dict) else augment  # as a config has them
        self.split = SplitRule(**split) if isinstance(split, dict) else split
        self.unlabelled, self.cache_gb, self.num_workers = unlabelled, cache_gb, num_workers
        self.declared_rules = DeclaredRules.parse(order, stack, stack_axis, may_vanish, max_step, free, pieces, forbid)
        self.learn_rules, self.group_by = learn_rules, group_by
        self._remembered = RememberedSplits()
        self._planned_for: list[str] | None = None
        self._announced: dict[str, list[str]] | None = None
        self._source: SampleSource | None = None
        self._state_of_files: list[object] = []
        self._stage: str | None = None
        self._random: tuple[int, np.random.Generator] | None = None

    # What a data set says about itself.

    @abstractmethod
    def find_pairs(self) -> Found:
        """List the data set's images and masks, without reading them.

        Returns:
            The pairs, each with a name of its own.
        """

    def read_image(self, pair: Pair) -> Sample:
        """Read the image of a pair. Override this for a format that ordseg does not know.

        Args:
            pair: Its files.

        Returns:
            A sample without labels, as :meth:`Sample.of_image` makes it.
        """
        return read_sample(pair.image_files)

    def read_labels(self, pair: Pair) -> MaskLabels | NDArray[Any]:
        """Read the labels of a pair. Override this where they are built from several files.

        Args:
            pair: Its files.

        Returns:
            An array of the mask values that ``codes`` declares. Or, as here, ``MaskLabels`` with each pixel's
            position in ``order``, and 255 where it is ignored.
        """
        return labels_of(read_masks(pair), self.order, self.codes)

    # What follows from that.

    @property
    def spec(self) -> DataSpec:
        """What the model needs to know, such as the training images' ``mean`` and ``std``."""
        return self.plan.spec

    def file_lists(self) -> dict[str, list[str]]:
        """The names in each split."""
        return self.splits.file_lists()

    def whole_images(self, split: str, *, distributed: bool = True) -> DataLoader[Batch]:
        """Each image of a split once, unchanged; shared out among the processes if ``distributed``."""
        loaders = self._loaders()
        self._check_not_empty(split)
        return loaders.of_whole_images(self.splits.records[split], distributed)

    # Lightning's hooks.

    def setup(self, stage: str | None = None) -> None:
        """Scan the files and make the plan. Anything wrong with them is raised now, all at once."""
        self._stage = stage
        if self._source is None or self._trains:
            found = self.find_pairs()
            state = state_of_files(found.pairs)
            if self._source is None or state != self._state_of_files:  # A later fit must see what has changed.
                self._scan(found)
                self._state_of_files = state
        self._divide()

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._loaders().for_training(self.splits.records["train"], self.scan.unlabelled)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self.whole_images("val")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self.whole_images("test")

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        """Augment training batches, with draws that differ between processes and repeat after a resume."""
        if not (self.trainer and self.trainer.training):
            is_huge = batch["mask"].numel() > MOST_VALUES_AT_ONCE  # As int64 it would be larger than its image.
            return batch if is_huge else batch | {"mask": batch["mask"].long()}
        epoch = self.trainer.current_epoch
        if self._random is None or self._random[0] != epoch:
            self._random = epoch, np.random.default_rng([global_seed(), epoch, self.trainer.global_rank, 1])
        image, mask = augment(batch["image"], batch["mask"], self.plan.augmentation, self.plan.pixels, self._random[1])
        return batch | {"image": image, "mask": mask}

    def teardown(self, stage: str) -> None:
        self._random = None

    def state_dict(self) -> dict[str, Any]:
        """The split of each image, so that files added later cannot move one that was trained on."""
        if self._source is None or not self._trains:
            return dict(vars(self._remembered))
        return dict(vars(self._remembered.after_fit_on(self.scan, self.splits, self.split)))

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Keep out of validation and test whatever the model with this state has been trained on."""
        before, self._remembered = self._remembered, RememberedSplits(**state_dict)
        if self._source is not None and self._remembered != before:
            self._divide()

    def __getstate__(self) -> dict[str, Any]:
        # Workers that are spawned get a copy of the DataModule for its read methods, and need no Trainer.
        return vars(self) | {"trainer": None}

    # The steps of setup.

    @property
    def _trains(self) -> bool:
        """Whether images will be needed again and again. Scoring alone reads each once."""
        return self._stage in ("fit", None)

    def _open_cache(self) -> SampleCache:
        token = uuid.uuid4().hex
        shared_token = self.trainer.strategy.broadcast(token) if self.trainer else token
        return SampleCache(shared_token, None if self.cache_gb is None else self.cache_gb * 2**30)

    def _cache_while_scanning(self, source: SampleSource, pairs: list[Pair]) -> OnSample | None:
        """Where the size is known beforehand, hardly any image has to be read twice.

        The splits are made after the scan. But the names alone foretell them, except for copies of an image.
        """
        if not (self._trains and (self.size or self.crop)):
            return None
        names = [pair.name for pair in pairs]
        likely_split = dict(zip(names, assign_splits(pairs, names, self.split), strict=True))

        def offer(record: Record, sample: Sample) -> None:
            split = likely_split.get(record.pair.name, "train")
            if split in ("train", "val"):
                source.offer(
                    record, sample, shape_of("size", self.size, sample.grid.rank) if split == "train" else None
                )

        return offer

    def _scan(self, found: Found) -> None:
        found = with_what_names_say(found, self.split, self.group_by, self._trains)
        source = SampleSource(SampleReader(self.read_image, self.read_labels, self.codes), self._open_cache())
        extra = unlabelled_pairs(Path(self.unlabelled)) if self.unlabelled else []
        on_sample = self._cache_while_scanning(source, found.pairs)
        self.scan = scan_files(found, source.reader, extra, on_sample, finds_twins=self.group_by != GIVEN)
        self._source, self._planned_for, self._announced = source, None, None
        self._note(notes_on(self.scan, self.order))

    def _divide(self) -> None:
        """Make the splits that suit the stage and the model, and the plan that follows from them."""
        assert self._source is not None
        self.splits = self._remembered.divide(self.scan, self.split, _SCORED_SPLIT.get(self._stage or ""))
        if self._stage == "fit" or not self.splits.to_learn_from:
            for split in ("train", "val", *(["test"] if self.split.test else [])):
                self._check_not_empty(split)
        if self._planned_for != (names := [record.pair.name for record in self.splits.to_learn_from]):
            choices = self.declared_rules, self.size, self.crop, self.augment, self.learn_rules
            self.plan, self._planned_for = make_plan(self.scan, self.splits, self._source.reader, *choices), names
        self._fill_cache(self._source)

    def _check_not_empty(self, split: str) -> None:
        if not self.splits.records[split]:
            self._note(self.splits.notes)
            raise OrdsegError(
                f"the {split} split is empty, with {len(self.scan.labelled)} images in all; add images or groups, "
                f"mark some as {split} in index.csv, or see whether group_by keeps too many together"
            )

    def _fill_cache(self, source: SampleSource) -> None:
        if self._trains:
            resized = [(record, self.spec.size) for record in self.splits.records["train"] + self.scan.unlabelled]
            source.fill(resized + [(record, None) for record in self.splits.records["val"]])
            if source.cache.is_full:
                self._note([_CACHE_IS_FULL.format(source.cache.folder.parent)])

    def _loaders(self) -> Loaders:
        if self._source is None:
            raise OrdsegError("the DataModule has not read its files yet; call its setup() first")
        if self._announced != self.file_lists():  # Only now is the split final, since a checkpoint may change it.
            self._announced = self.file_lists()
            self._note(self.splits.notes + (self.splits.untrained_classes(self.order) if self._trains else []))
            rank_zero_info(f"Images: {self.splits}")
        return Loaders(self._source, self.plan, self.trainer, self.batch_size, self.num_workers)

    def _note(self, notes: list[str]) -> None:
        if self.trainer is None or self.trainer.is_global_zero:
            for note in notes:
                logger.warning("Note: %s", note)
