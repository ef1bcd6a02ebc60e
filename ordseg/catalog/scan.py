"""The one pass over a data set's files. ``inspect`` and training both check and count them here."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from statistics import mode
from threading import Lock
from typing import Self

from ordseg.catalog.reader import Reading, SampleReader
from ordseg.catalog.records import Record
from ordseg.catalog.twins import stored_sketches, twin_keys
from ordseg.errors import DataError, OrdsegError, short_list
from ordseg.files.pairing import Found, Pair
from ordseg.files.parallel import map_in_processes, map_in_threads, map_in_turn
from ordseg.files.pixel_format import PixelFormat
from ordseg.files.progress import progress
from ordseg.sample import Sample

# Below this many pixels, counting is a hundred short calls, and two threads would mostly pass the GIL to and fro.
SMALL_SAMPLE = 2**17
_one_at_a_time = Lock()
_LARGEST_GROUP, _FEWEST_GROUPS = 128, 32

OnSample = Callable[[Record, Sample], None]


@dataclass(frozen=True)
class Scan:
    """What is known about each image of a data set whose files are all sound.

    Attributes:
        labelled: The images with masks.
        unlabelled: Any further images.
        pixels: The format that all of them can be converted to.
        notes: What the search for the files wants the user to know.
        twin_keys: For the labelled images and then the others, a key that copies of one image share.
    """

    labelled: list[Record]
    unlabelled: list[Record]
    pixels: PixelFormat
    notes: list[str]
    twin_keys: list[str]

    @property
    def rank(self) -> int:
        """The number of spatial axes, which all the images share."""
        return self.labelled[0].grid.rank

    @property
    def identical_images(self) -> list[list[str]]:
        """The names in each set of images with the same pixels."""
        by_digest = defaultdict(list)
        for record in self.labelled:
            by_digest[record.digest].append(record.pair.name)
        return [names for names in by_digest.values() if len(names) > 1]

    @cached_property
    def sketches(self) -> dict[str, str]:
        """By digest, what a checkpoint keeps of each image in order to know its copies."""
        thumbnails = {record.digest: record.thumbnail for record in self.labelled + self.unlabelled}
        return dict(zip(thumbnails, stored_sketches(list(thumbnails.values())), strict=True))

    def fingerprint(self) -> dict[str, str]:
        """By name, a short text that changes with an image, its labels, its group or its given split."""
        described = {
            record.pair.name: ascii((record.digest, record.labels_digest, record.pair.split, record.pair.group))
            for record in self.labelled
        }
        described |= {f"unlabelled/{record.digest}": "" for record in self.unlabelled}  # Their names are whole paths.
        return {name: f"{zlib.crc32(text.encode()):08x}" for name, text in described.items()}

    def relabelled(self, old_labels: Sequence[int]) -> Self:
        """The same scan, with the class ``old_labels[k]`` as class k."""
        records = [record._replace(counts=record.counts.relabelled(old_labels)) for record in self.labelled]
        return replace(self, labelled=records)


def scan_files(
    found: Found,
    reader: SampleReader,
    unlabelled: Sequence[Pair] = (),
    on_sample: OnSample | None = None,
    in_processes: bool = False,
    finds_twins: bool = True,
) -> Scan:
    """Read every file once.

    Args:
        found: The labelled pairs, and what was already wrong with them.
        reader: Reads a pair.
        unlabelled: Further images, as pairs without masks.
        on_sample: Is shown each sample, in the reading thread, so that a cache need not read it again.
        in_processes: Use processes in place of threads, for a ``reader`` that can be pickled and no ``on_sample``.
        finds_twins: Look for copies that are not identical too.

    Raises:
        DataError: With everything that is wrong with the files, all at once.
    """
    problems = list(found.problems)
    if not (found.pairs or problems):
        raise OrdsegError("the data set holds no images")
    names = Counter(pair.name for pair in [*found.pairs, *unlabelled])
    problems += [
        f"{count} pairs are named {name!r}; give each its own name" for name, count in names.items() if count > 1
    ]

    pairs = [*found.pairs, *unlabelled]
    if in_processes:
        records = list(map_in_processes(partial(_read_and_count, reader), pairs, problems, "Reading"))
    else:
        records = _records_in_threads(pairs, reader, on_sample, problems)
    empty = [record.pair.name for record in records if record.no_data == record.grid.pixels]
    records = [record for record in records if record.no_data < record.grid.pixels]
    labelled = [record for record in records if record.pair.masks]
    if not labelled:
        raise DataError(problems or ["no image has any data"])
    pixels = PixelFormat.shared_by([record.pixels for record in records])
    if any(pair.more_channels for pair in found.pairs):  # No channel can be made up, so the commonest number holds.
        pixels = pixels._replace(channels=mode(record.pixels.channels for record in records), separate=True)
    problems += _misfits(records, pixels)
    if problems:
        raise DataError(problems)
    digests = [record.digest for record in records]
    keys = twin_keys(digests, [record.thumbnail for record in records]) if finds_twins else digests
    notes = [f"{len(empty)} images have no data at all, and are not used: {short_list(empty)}"] if empty else []
    return Scan(labelled, records[len(labelled) :], pixels, found.notes + notes, keys)


def _read_and_count(reader: SampleReader, pair: Pair) -> Record:
    return _count(reader, None, pair, reader.reading_of(pair))


def _count(reader: SampleReader, on_sample: OnSample | None, pair: Pair, reading: Reading) -> Record:
    record = Record.of(pair, reading, len(reader.codes.classes))
    if on_sample:
        on_sample(record, reading.sample)
    return record


def _records_in_threads(
    pairs: Sequence[Pair], reader: SampleReader, on_sample: OnSample | None, problems: list[str]
) -> list[Record]:
    """Small samples are read several at a time and then counted, so that one thread reads while another counts."""
    count = partial(_count, reader, on_sample)

    def read(pair: Pair) -> Record | tuple[Pair, Reading]:
        reading = reader.reading_of(pair)
        return (pair, reading) if reading.sample.grid.pixels < SMALL_SAMPLE else count(pair, reading)

    def finish(outcome: Record | tuple[Pair, Reading]) -> Record:
        return outcome if isinstance(outcome, Record) else count(*outcome)

    def scan_group(group: Sequence[Pair]) -> tuple[list[Record], list[str]]:
        failures: list[str] = []
        outcomes = list(map_in_turn(read, group, failures))
        with _one_at_a_time:
            return list(map_in_turn(finish, outcomes, failures)), failures

    size = min(_LARGEST_GROUP, 1 + len(pairs) // _FEWEST_GROUPS)
    counted = iter(progress(pairs, "Reading"))
    groups = iter(lambda: list(islice(counted, size)), [])
    records = []
    for of_group, failures in map_in_threads(scan_group, groups, problems, ahead=2):
        records += of_group
        problems += failures
    return records


def state_of_files(pairs: Sequence[Pair]) -> list[object]:
    """Something that differs once a pair has been added, removed, moved to another split, or saved again."""
    state: list[object] = list(pairs)
    for pair in pairs:
        for path in (*pair.image_files, *(path for _, path in pair.mask_files)):
            with suppress(OSError):  # Reading it will say what is wrong.
                status = path.stat()
                state.append((status.st_size, status.st_mtime_ns))
    return state


def _misfits(records: Sequence[Record], shared: PixelFormat) -> list[str]:
    """A sentence for each image that cannot be brought to the rank, the unit and the format of the set."""
    problems = []
    example = next(record for record in records if record.pixels.dtype == shared.dtype)
    like = f" (as in {example.pair.image.name})"
    for record in records:
        if record.grid.rank != example.grid.rank:
            problems.append(f"{record.pair.image}: it has {record.grid.rank} axes, not {example.grid.rank}{like}")
        if record.grid.unit != example.grid.unit:
            problems.append(f"{record.pair.image}: its spacing is in {record.grid.unit}, not {example.grid.unit}{like}")
        try:
            shared.gain_from(record.pixels)
        except OrdsegError as error:
            problems.append(f"{record.pair.image}: {error}{like if record.pixels.dtype != shared.dtype else ''}")
    return problems
