"""Samples as raw arrays in one temporary file, which a node's ranks and workers map into memory and so share."""

import gc
import json
import mmap
import shutil
import socket
import sys
import tempfile
from collections.abc import Set
from contextlib import suppress
from multiprocessing.util import Finalize
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from filelock import BaseFileLock, FileLock

from ordseg.files.writing import write_json
from ordseg.grid import Grid, Shape
from ordseg.sample import Sample

_PREFIX = f"ordseg-cache-{socket.gethostname()}-"  # Nodes may share a temporary folder, but not its locks.
_ALIGNMENT = 64
_BUFFER_BYTES = 2**21  # Large writes get large pages, which are far quicker to fill and to map.
_MAPPED_AT_ONCE = 2**30  # That is quicker than page by page in the first epoch. A larger file may not fit in memory.
_SHARE_OF_FREE_SPACE = 0.5


class _Entry(NamedTuple):
    """The image's values begin at ``offset`` with the channels last, and the labels follow them."""

    offset: int
    channels: int
    dtype: str


class SampleCache:
    """Keeps samples by name and shape.

    The first process to open a cache writes it, and deletes it when it ends. All others only read, from the moment
    that the writer has called :meth:`publish`. A copy in a worker process reads too.

    Args:
        token: The same for all the processes that share the cache, and for no others.
        limit_bytes: Samples beyond this are not kept. By default half of the temporary folder's free space.
    """

    def __init__(self, token: str, limit_bytes: float | None = None) -> None:
        self.folder = Path(tempfile.gettempdir(), _PREFIX + token)
        self._writer = _Writer.claim(self.folder, limit_bytes) if limit_bytes != 0 else None
        self._published: tuple[dict[tuple[str, Shape], _Entry], mmap.mmap] | None = None

    @property
    def is_full(self) -> bool:
        """Whether this process has had to turn a sample away."""
        return self._writer is not None and self._writer.is_full

    def wants(self, name: str, shape: Shape) -> bool:
        """Whether this process should :meth:`put` a sample: it is the writer, lacks it, and may have room."""
        return self._writer is not None and not self._writer.is_full and (name, shape) not in self._writer.entries

    def put(self, name: str, sample: Sample) -> None:
        """Keep a sample if there is room. Several threads may call this at once."""
        if self._writer:
            self._writer.append(name, sample)

    def make_room_for(self, wanted: Set[tuple[str, Shape]]) -> None:
        """Start again if the cache is full and holds other samples than these, unless it is being read already."""
        if self._writer and self._writer.is_full and not self._published and self._writer.entries.keys() - wanted:
            self._writer.clear()

    def publish(self) -> None:
        """Let every process read what has been put so far."""
        if self._writer and self._writer.entries and self._writer.write_index():
            self._published = dict(self._writer.entries), self._map()

    def holds(self, name: str, shape: Shape) -> bool:
        """Whether :meth:`get` would give a sample."""
        published = self._open()
        return published is not None and (name, shape) in published[0]

    def get(self, name: str, grid: Grid) -> Sample | None:
        """A read-only view of the sample that was kept at the shape of ``grid``. Only what is used of it is read."""
        published = self._open()
        if published is None or (entry := published[0].get((name, grid.shape))) is None:
            return None
        image = np.ndarray((*grid.shape, entry.channels), entry.dtype, published[1], entry.offset)
        labels = np.ndarray(grid.shape, np.uint8, published[1], entry.offset + image.nbytes)
        return Sample.of_channels_last(image, labels, grid)

    def __getstate__(self) -> dict[str, Any]:
        return {"folder": self.folder, "_writer": None, "_published": None}

    def _open(self) -> tuple[dict[tuple[str, Shape], _Entry], mmap.mmap] | None:
        if self._published is None:
            with suppress(FileNotFoundError):  # nothing is cached, so the files are read instead
                index = json.loads((self.folder / "index.json").read_bytes())
                self._published = {(name, tuple(shape)): _Entry(*entry) for name, shape, *entry in index}, self._map()
        return self._published

    def _map(self) -> mmap.mmap:
        with (self.folder / "samples").open("rb") as file:
            if sys.platform == "linux" and Path(file.name).stat().st_size <= _MAPPED_AT_ONCE:
                return mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ)
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class _Writer:
    """Owns a cache's folder, and appends to its file."""

    def __init__(self, folder: Path, lock: BaseFileLock, limit_bytes: float | None) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)  # The images may be those of patients.
        self.entries: dict[tuple[str, Shape], _Entry] = {}
        self.is_full = False
        self._file = (folder / "samples").open("wb", buffering=_BUFFER_BYTES)
        self._index, self._end, self._appending = folder / "index.json", 0, Lock()
        self._limit = _SHARE_OF_FREE_SPACE * shutil.disk_usage(folder).free if limit_bytes is None else limit_bytes
        # Unlike atexit, this also runs where a study's child process ends, and never in a forked worker.
        Finalize(self, _delete, (folder, lock, self._file), exitpriority=0)

    @classmethod
    def claim(cls, folder: Path, limit_bytes: float | None) -> "_Writer | None":
        """The writer of ``folder``, unless another process is that. It first clears away what killed runs left."""
        lock = _try_lock(folder)
        if lock is None:
            return None
        if any(folder.parent.glob(f"{_PREFIX}*/")):
            # Free the caches of DataModules that are gone now. Done later, by a reading thread in the middle of
            # np.load, it would crash Python 3.11.5 to 3.11.7.
            gc.collect()
        for other in folder.parent.glob(f"{_PREFIX}*/"):
            if other != folder and (abandoned := _try_lock(other)):
                _delete(other, abandoned)
        return cls(folder, lock, limit_bytes)

    def append(self, name: str, sample: Sample) -> None:
        image, labels = np.ascontiguousarray(sample.channels_last), np.ascontiguousarray(sample.labels)
        size = image.nbytes + labels.nbytes
        padding = bytes(-size % _ALIGNMENT)
        with self._appending:
            self.is_full = self.is_full or self._end + size > self._limit
            if self.is_full:
                return
            try:
                self._file.writelines([image.data, labels.data, padding])
            except OSError:  # Something else has filled the disk.
                self.is_full = True
                return
            self.entries[name, sample.grid.shape] = _Entry(self._end, len(sample.image), image.dtype.name)
            self._end += size + len(padding)

    def clear(self) -> None:
        with suppress(OSError):  # On a full disk, it stays full.
            self._file.seek(0)
            self._file.truncate()
            self.entries, self._end, self.is_full = {}, 0, False

    def write_index(self) -> bool:
        """Put every entry on the disk, and then list them. Returns False, and lists nothing new, on a full disk."""
        try:
            self._file.flush()
            write_json(self._index, [[*key, *entry] for key, entry in self.entries.items()], indent=None)
        except OSError:
            self.is_full = True
            return False
        return True


def _try_lock(folder: Path) -> BaseFileLock | None:
    lock = FileLock(folder.with_suffix(".lock"), timeout=0, thread_local=False)
    try:
        lock.acquire()
    except OSError:  # A living process holds it, or it is another user's.
        return None
    return lock


def _delete(folder: Path, lock: BaseFileLock, file: BinaryIO | None = None) -> None:
    if file:
        with suppress(OSError):
            file.close()
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()
