"""The checkpoint format: plain values and tensors only, written atomically."""

import os
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from ordseg.errors import OrdsegError
from ordseg.files.atomic import atomic
from ordseg.migrations import MIGRATIONS

FORMAT_VERSION = 2
KEY = "ordseg"
"""Our entry beside Lightning's: the ``format``, the model's identity, its pipeline, and a command's ``config``."""


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Load a checkpoint in today's format, without running anything that it names."""
    return migrate(_load(path), str(path))


def _load(path: str | Path) -> Any:
    if not Path(path).is_file():
        raise OrdsegError(f"{path}: no such checkpoint file")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # zip, pickle and torch each raise their own types
        raise OrdsegError(
            f"{path}: not a checkpoint of plain values and tensors, or damaged ({type(error).__name__})"
        ) from error


def migrate(checkpoint: Any, name: str = "the checkpoint") -> dict[str, Any]:
    """Bring a checkpoint to today's format in place, and return it. One that ordseg cannot read is an error."""
    if not isinstance(checkpoint, dict) or KEY not in checkpoint:
        raise OrdsegError(f"{name} was not written by ordseg")
    written = checkpoint[KEY]["format"]
    if written > FORMAT_VERSION:
        raise OrdsegError(f"{name} has format {written}, newer than {FORMAT_VERSION}; upgrade ordseg")
    for version in range(written, FORMAT_VERSION):
        MIGRATIONS[version](checkpoint)
        checkpoint[KEY]["format"] = version + 1
    return checkpoint


def is_plain(value: Any) -> bool:
    """Whether ``weights_only=True`` can load a value."""
    if type(value) in (list, tuple, dict):
        return all(map(is_plain, value.items() if isinstance(value, dict) else value))
    return value is None or type(value) in (str, int, float, bool, torch.Tensor)


class AtomicCheckpointIO(TorchCheckpointIO):
    """Replaces a checkpoint only once the new one is whole and on the disk."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        if "://" in str(path):
            super().save_checkpoint(checkpoint, path, storage_options)
            return
        try:
            with atomic(Path(path)) as file:
                torch.save(checkpoint, file)
                file.flush()
                os.fsync(file.fileno())
        except (OSError, RuntimeError) as error:  # torch reports a failed write as a RuntimeError
            cause = error if isinstance(error, OSError) else error.__context__ or error
            raise OrdsegError(f"{path}: could not be written ({cause}); the one before it is intact") from error

    def load_checkpoint(self, path: str | Path, map_location: Any = None, weights_only: bool | None = None) -> Any:
        return super().load_checkpoint(path, weights_only=True) if "://" in str(path) else _load(path)
