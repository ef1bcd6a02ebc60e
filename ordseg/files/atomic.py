"""The one way in which ordseg writes a file: whole or not at all, and never over one of the user's."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from ordseg.files.ownership import check_replaceable, record_as_ours

_SCRATCH = ".ordseg.part"


@contextmanager
def atomic(path: Path, listed: bool = True) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of ``path`` if the block ends well.

    Args:
        path: Where the file belongs.
        listed: Record it as ordseg's own. That is needless for one that is signed, or that the user will edit.
    """
    check_replaceable([path])
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path.parent.absolute())
    scratch = path.with_name(f".{path.name}.{os.getpid()}{_SCRATCH}")
    try:
        with scratch.open("wb") as file:
            with suppress(OSError):  # Some network file systems have no locks.
                _lock(file)
            yield file
            file.flush()
            if listed:
                record_as_ours(path, scratch)
            if sys.platform == "win32":  # Elsewhere the lock must last until the file has its name.
                file.close()
            scratch.replace(path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise


@cache
def _remove_abandoned(folder: Path) -> None:
    """Delete the scratch files of processes that were killed while they wrote. Living ones hold a lock on theirs."""
    for scratch in folder.glob(f".*{_SCRATCH}"):
        with suppress(OSError):
            with scratch.open("r+b") as file:
                _lock(file)
            scratch.unlink()


def _lock(file: BinaryIO) -> None:
    if sys.platform != "win32":  # There, an open file cannot be deleted anyway.
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
