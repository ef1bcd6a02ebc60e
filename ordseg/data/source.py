"""Where loaders get their samples: from the cache if it has them, and else from the files."""

from collections.abc import Iterable
from dataclasses import dataclass

from ordseg.catalog.reader import SampleReader
from ordseg.catalog.records import Record
from ordseg.data.sample_cache import SampleCache
from ordseg.errors import DataError
from ordseg.files.parallel import FAR_AHEAD, map_in_threads
from ordseg.grid import Grid, Shape
from ordseg.sample import Sample, resize_labels
from ordseg.transforms import resize, stack_images


@dataclass
class SampleSource:
    """Gives a data set's samples at any size. Exact copies share one place in the cache."""

    reader: SampleReader
    cache: SampleCache

    def get(self, record: Record, grid: Grid) -> Sample:
        """The sample of a record, resized to the shape of ``grid``."""
        return self.cache.get(record.content, grid) or resized(self.reader.read(record.pair), grid.shape)

    def offer(self, record: Record, sample: Sample, size: Shape | None) -> None:
        """Cache a sample that has been read anyway, at ``size`` or at its own."""
        if self.cache.wants(record.content, size or sample.grid.shape):
            self.cache.put(record.content, resized(sample, size))

    def fill(self, wanted: Iterable[tuple[Record, Shape | None]]) -> None:
        """Cache each record at its size, as far as there is room, and share the cache with the other processes."""
        records = {(record.content, size or record.grid.shape): record for record, size in wanted}
        self._read_missing(records)
        self.cache.make_room_for(records.keys())  # The scan has cached images before their split was known.
        self._read_missing(records)
        self.cache.publish()

    def _read_missing(self, records: dict[tuple[str, Shape], Record]) -> None:
        def keep(key: tuple[str, Shape]) -> None:
            if self.cache.wants(*key):  # It may have filled up meanwhile.
                self.offer(records[key], self.reader.read(records[key].pair), key[1])

        problems: list[str] = []
        list(map_in_threads(keep, [key for key in records if self.cache.wants(*key)], problems, "Caching", FAR_AHEAD))
        if problems:
            raise DataError(problems)


def resized(sample: Sample, shape: Shape | None) -> Sample:
    """A sample with its image resized as the pipeline does it, and its labels by nearest neighbour."""
    if shape is None or shape == sample.grid.shape:
        return sample
    image = resize(stack_images([sample]), shape)[0].numpy()
    return Sample(image, resize_labels(sample.labels, shape), sample.grid.resized(shape))
