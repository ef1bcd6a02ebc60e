"""Running a study's jobs, each in a process of its own, so that one crash costs one run."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Thread
from typing import Any

from ordseg.catalog.recipe import Recipe
from ordseg.experiments.run_record import RECORD, RunRecord
from ordseg.experiments.studies.jobs import Job

Main = Callable[[list[str]], int]


def run_job(job: Job, out: Path, recipe: Recipe, main: Main) -> Path | None:
    """Run what is left of a job through the command line's ``main``. Returns the log's path if that failed."""
    folder = job.folder(out)
    if not (folder / RECORD).exists():
        RunRecord("planned", recipe).write(folder)
    log = folder / "log.txt"
    return log if any(_exit_status_of_child(main, command, log) for command in job.commands(out)) else None


def check_data(commands: Sequence[list[str]]) -> None:
    """Raise if the data of any of these commands is no longer what their folders have recorded."""
    for command, *args in commands:
        from ordseg.experiments.run import Run  # A study that has not begun needs no torch in this process.

        Run(command, [*args, "--trainer.accelerator=cpu", "--trainer.devices=1"]).check_data(for_further_runs=True)


def _exit_status_of_child(main: Main, command: list[str], log: Path) -> int | None:
    # A server that has imported torch once starts each run in a moment.
    context: Any = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
    context.set_forkserver_preload(["ordseg.experiments.run"])
    process = context.Process(target=_run, args=(main, command, log))
    handler_before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    process.start()
    try:
        process.join()
    finally:
        process.terminate()
        process.join()
        signal.signal(signal.SIGTERM, handler_before)
    status: int | None = process.exitcode
    return status


def _run(main: Main, command: list[str], log: Path) -> None:
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    Thread(target=_end_with_the_study, daemon=True).start()
    sys.argv[1:] = command = [*command, "--trainer.enable_progress_bar=false"]  # DDP starts its ranks from argv
    sys.exit(main(command))


def _end_with_the_study() -> None:
    """A study that is killed outright cannot stop its run."""
    if study := multiprocessing.parent_process():
        study.join()
        os.kill(os.getpid(), signal.SIGTERM)
