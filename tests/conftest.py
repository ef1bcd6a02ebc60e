import os

# The test workers share the cores, and one thread makes floating-point sums repeatable.
os.environ["OMP_NUM_THREADS"] = "1"

from pathlib import Path

import lightning  # noqa: F401  (now, or its log handler would keep one test's captured stream)
import pytest
import torch
from hypothesis import HealthCheck, settings

from ordseg.cli import main
from tests.helpers import tiny_config, write_folder

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test has its own working folder, and the same random numbers every time."""
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    for name in ("PL_GLOBAL_SEED", "PL_SEED_WORKERS", "ORDSEG_TRACEBACK"):
        monkeypatch.delenv(name, raising=False)


def _path_setting(variable, name):
    path = Path(os.environ.get(variable, ""), name)
    if not os.environ.get(variable) or not path.exists():
        pytest.skip(f"set {variable} to a folder that holds {name}")
    return path


@pytest.fixture
def real_data():
    return lambda name: _path_setting("ORDSEG_DATA", name)


@pytest.fixture
def reference_cases():
    return _path_setting("ORDSEG_CASES", "reference-values.json")


@pytest.fixture
def ordseg(capsys):
    """Runs a command line in this process, checks its status, and returns its output or its error."""

    def run(*args, fails=False):
        capsys.readouterr()
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return err if fails else out

    return run


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("rings"))


@pytest.fixture(scope="session")
def config(folder):
    return tiny_config(folder)


@pytest.fixture(scope="session")
def trained(config, tmp_path_factory):
    """The folder of a finished run that has learnt the rings."""
    out = tmp_path_factory.mktemp("run")
    args = ["train", f"--config={config}", f"--out={out}", "--trainer.max_epochs=25", "--trainer.callbacks+=CSNP"]
    assert main(args) == 0
    return out
