import multiprocessing.util
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from ordseg.data.sample_cache import SampleCache
from ordseg.grid import Grid
from ordseg.sample import Sample
from tests.helpers import CLASSES, REPOSITORY, finish, occluded, rings, start, tiny_config, write_folder
from tests.user_code import LoggedReads


@pytest.fixture(autouse=True)
def temporary(monkeypatch):
    """The temporary folder of this process and of those that it starts. Workers' sockets need a short path."""
    multiprocessing.util.get_temp_dir()  # Python keeps this one for good, so it must not lie inside.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


def ready(folder, **options):
    data = LoggedReads(folder, CLASSES, **options)
    data.setup("fit")
    return data


def reads():
    return Counter(Path("reads.txt").read_text().split())


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("shape", [(7, 9), (5, 7, 9)])
def test_a_sample_comes_back_unchanged_to_every_reader(shape, dtype):
    image = np.random.default_rng(0).uniform(0, 255, (3, *shape)).astype(dtype)
    sample = Sample(image, rings(0, shape), Grid(shape))
    writer, reader = SampleCache("shared"), SampleCache("shared")
    for name in "ab":
        writer.put(name, sample)
    assert reader.get("b", sample.grid) is None
    writer.publish()
    for cache in (writer, reader):
        kept = cache.get("b", sample.grid)
        np.testing.assert_array_equal(kept.image, image, strict=True)
        np.testing.assert_array_equal(kept.labels, sample.labels, strict=True)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_crop_never_reads_its_file_again(folder, workers):
    data = ready(folder, crop=16, num_workers=workers)
    for _ in range(2):
        assert len(list(data.train_dataloader())) > 20
        assert len(list(data.val_dataloader())) > 0
    assert set(reads().values()) == {1}


@pytest.mark.parametrize("cache_gb", [None, 0])
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_that_are_not_forked_give_the_same_batches(folder, method, cache_gb, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY)
    here = ready(folder, crop=(24, 32), cache_gb=cache_gb).train_dataloader()
    options = {"sampler": here.sampler, "collate_fn": here.collate_fn, "multiprocessing_context": method}
    there = list(DataLoader(here.dataset, batch_size=None, num_workers=1, **options))
    assert (max(reads().values()) == 1) == (cache_gb is None)
    for ours, theirs in zip(here, there, strict=True):
        assert torch.equal(ours["image"], theirs["image"])
        assert torch.equal(ours["mask"], theirs["mask"])


def test_what_does_not_fit_is_read_again_and_gives_the_same_batches(folder, temporary, caplog):
    limit = 20_000
    partly = ready(folder, size=(24, 32), cache_gb=limit / 2**30)
    assert 0 < next(temporary.glob("*/samples")).stat().st_size <= limit
    assert "raise cache_gb" in caplog.text
    whole = ready(folder, size=(24, 32))
    for one, other in zip(partly.train_dataloader(), whole.train_dataloader(), strict=True):
        assert torch.equal(one["image"], other["image"])


def test_a_second_fit_reads_the_files_again_only_if_they_have_changed():
    data = ready(write_folder(Path("rings")), size=(40, 56))
    data.setup("fit")
    assert max(reads().values()) == 1
    write_folder(Path("rings"), labels=occluded)
    data.setup("fit")
    batch = next(iter(data.train_dataloader()))
    np.testing.assert_array_equal(batch["mask"][0], occluded(int(batch["name"][0])))


def test_a_tight_limit_is_spent_on_training_and_validation_alone(folder):
    data = ready(folder, crop=16, cache_gb=12 * 40 * 56 * 4 / 2**30)
    assert data.train_dataloader().dataset.is_cached
    assert data.val_dataloader().dataset.is_cached


def test_the_ranks_share_one_cache_and_leave_nothing(temporary):
    config = tiny_config(write_folder(Path("rings")), size=None, crop=16)
    config.write_text(
        config.read_text().replace("data:\n", "data:\n class_path: tests.user_code.LoggedReads\n init_args:\n")
    )
    finish(start("fit", "--config", config, "--out=run", "--trainer.devices=2", "--trainer.strategy=ddp"))
    assert set(reads().values()) == {2}  # Each rank checks each file, and that is all.
    assert not list(temporary.glob("ordseg-*"))


def test_the_cache_of_a_killed_run_is_cleared_away_and_a_live_one_is_not(temporary):
    script = (
        "import time; from ordseg.data.sample_cache import SampleCache as C; c = C('a'); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        SampleCache("b")
        assert next(temporary.glob("ordseg-cache-*-a")).stat().st_mode & 0o077 == 0  # No other user can read it.
        os.kill(other.pid, signal.SIGKILL)
    SampleCache("c")
    assert not list(temporary.glob("ordseg-cache-*-a*"))
