"""Running a study's jobs, each in a process of its own, so that one crash costs one run."""

import multiprocessing
import os
import sys
from collections.abc import Callable
from pathlib import Path

from ordseg.catalog.recipe import Recipe
from ordseg.experiments.defaults import record_recipe
from ordseg.experiments.studies.jobs import Job

Main = Callable[[list[str]], int]


def run_job(job: Job, out: Path, recipe: Recipe, main: Main) -> Path | None:
    """Run what is left of a job through the command line's ``main``. Returns the log's path if that failed."""
    # A server that has imported torch once starts each run in a moment.
    context = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
    context.set_forkserver_preload(["ordseg.experiments.run"])
    log = job.folder(out) / "log.txt"
    record_recipe(job.folder(out), recipe)
    for command in job.commands(out):
        process = context.Process(target=_run, args=(main, command, log))  # type: ignore[attr-defined]
        process.start()
        process.join()
        if process.exitcode:
            return log
    return None


def _run(main: Main, command: list[str], log: Path) -> None:
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.argv[1:] = command = [*command, "--trainer.enable_progress_bar=false"]  # DDP starts its ranks from argv
    sys.exit(main(command))
