"""What goes wrong only on a node with several cards, as far as a CPU can show it."""

import os
import signal
import subprocess
import time
from collections import Counter
from copy import deepcopy
from pathlib import Path

import pytest
import torch
from lightning.pytorch.plugins import TorchSyncBatchNorm

import benchmarks.predict
from benchmarks.training import hardware
from ordseg import ClassOrder, OrdinalSegmenter
from ordseg.data import loaders
from ordseg.data.sampling import EvaluationBatches
from ordseg.files import progress
from ordseg.models.factory import create_network, freeze_unused
from tests.helpers import REPOSITORY

SWITCHES = {
    "as the Trainer": TorchSyncBatchNorm().apply,
    "and back, as after a fit": lambda module: TorchSyncBatchNorm().revert(TorchSyncBatchNorm().apply(module)),
    "the network alone": lambda module: (
        setattr(module, "network", torch.nn.SyncBatchNorm.convert_sync_batchnorm(module.network)) or module
    ),
}


@pytest.mark.parametrize("switch", SWITCHES.values(), ids=SWITCHES)
@pytest.mark.parametrize("encoder", ["tu-efficientnet_b0", "tu-regnetx_002"])
def test_synchronised_batch_norm_keeps_the_activations(encoder, switch):
    module = OrdinalSegmenter(ClassOrder.chain(3), encoder_name=encoder, encoder_weights=None)
    images = torch.randn(4, 3, 64, 96)
    with torch.no_grad():
        for _ in range(12):  # With fresh statistics, the deep features would be nearly 0 either way.
            module(images)
        expected = module.eval()(images)
        converted = switch(deepcopy(module)).eval()
        assert {type(layer).__name__ for layer in converted.modules()}.isdisjoint({"BatchNormAct2d"})
        torch.testing.assert_close(converted(images), expected)
    assert converted.state_dict().keys() == module.state_dict().keys()


@pytest.mark.parametrize("shape", [None, (224, 224)])
def test_an_encoder_of_one_size_can_be_prepared_for_ddp(shape):
    network = create_network("unet", "tu-maxvit_tiny_rw_224", None, 3, 3)
    freeze_unused(network, 3, shape)
    network(torch.rand(2, 3, 224, 224)).sum().backward()
    assert all(each.grad is not None for each in network.parameters() if each.requires_grad)


@pytest.mark.parametrize(
    ("bound_to", "slurm"),
    [
        (8, {"CPUS_PER_TASK": 8, "NTASKS": 4}),
        (32, {"CPUS_PER_TASK": 8, "NTASKS": 4}),
        (8, {"CPUS_ON_NODE": 32}),
        (32, {"CPUS_PER_TASK": 32, "NTASKS": 1}),
        (32, {}),
    ],
)
def test_the_cores_are_divided_among_the_ranks_once(monkeypatch, bound_to, slurm):
    monkeypatch.setattr(loaders, "cpu_count", lambda: bound_to)
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert loaders.cores_per_rank(4) == 8


def test_images_to_score_are_shared_evenly():
    ranks = [list(EvaluationBatches([(20, 30)] * 97 + [(9, 9)] * 3, 64, 8, rank)) for rank in range(8)]
    scored = [[pick.position for batch in batches for pick in batch if not pick.filler] for batches in ranks]
    assert Counter(map(len, scored)) == {13: 4, 12: 4}
    assert sorted(position for own in scored for position in own) == list(range(100))
    assert len(set(map(len, ranks))) == 1


def test_the_slurm_script_requeues_itself_before_its_time_limit(tmp_path):
    programs = {
        "srun": 'echo $$ > pid; echo "$@" > started; exec sleep 60',
        "scontrol": 'echo "$@" > requeued; kill "$(cat pid)"',
    }
    for name, body in programs.items():
        Path(name).write_text(f"#!/bin/bash\n{body}\n")
        Path(name).chmod(0o755)
    slurm = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "SLURM_JOB_ID": "7",
        "SLURM_NNODES": "2",
        "SLURM_NTASKS_PER_NODE": "4",
    }
    script = REPOSITORY / "configs/train.sbatch"
    assert "#SBATCH --signal=B:USR1@" in script.read_text()
    job = subprocess.Popen(["bash", script, "--config", "my.yaml", "--out", "run"], env=os.environ | slurm)
    while not (Path("started").exists() and Path("started").read_text()) and job.poll() is None:
        time.sleep(0.05)
    job.send_signal(signal.SIGUSR1)
    assert job.wait(30) == 128 + signal.SIGTERM
    assert Path("requeued").read_text() == "requeue 7\n"
    assert Path("started").read_text().endswith("--trainer.devices 4 --config my.yaml --out run\n")


def test_files_are_counted_in_lines_where_there_is_no_terminal(capsys, monkeypatch):
    assert list(progress.progress(range(500), "Reading")) == list(range(500))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    list(progress.progress(range(2), "Reading"))
    assert capsys.readouterr().err == "Reading: 0 of 2 files\nReading: 1 of 2 files\n"


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_benchmark_fits_on_one_device_however_many_cards_there_are(monkeypatch, device):
    """On several, Lightning would start the whole benchmark again for each card."""
    lines = [hardware(torch.device(device))]
    monkeypatch.setattr(benchmarks.predict, "command", lambda *args: lines.append(args))
    benchmarks.predict.small_model(Path("data"))
    assert len(lines) == 2
    assert all({"--trainer.devices=1", "--trainer.accelerator=cpu"} & set(line) for line in lines)
