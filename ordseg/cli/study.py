"""``ordseg study``."""

from argparse import ArgumentParser
from pathlib import Path

from ordseg.cli import trainer
from ordseg.cli.status import exit_status
from ordseg.errors import OrdsegError


def run(parser: ArgumentParser, args: list[str]) -> None:
    """Parse the options, run what is unfinished, and write the tables and plots."""
    parser.add_argument("--config", type=Path, required=True, help="the study file")
    parser.add_argument("--out", type=Path, required=True, help="its folder; finished runs in it are skipped")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--list", action="store_true", help="only list the runs")
    only.add_argument("--index", type=int, nargs="+", metavar="N", help="only these runs, as for a job array")
    only.add_argument("--tables", action="store_true", help="only write the tables and plots of what is finished")
    options = parser.parse_args(args)

    from ordseg.catalog.recipe import RECIPE
    from ordseg.experiments.format_1_folders import adopt_study
    from ordseg.experiments.studies.execute import check_data, run_job
    from ordseg.experiments.studies.jobs import commands_by_data, read_study, recipe_of_study

    jobs, out = read_study(options.config), options.out
    chosen = [] if options.tables else options.index or range(len(jobs))
    if wrong := [index for index in chosen if index not in range(len(jobs))]:
        raise OrdsegError(f"--index {wrong[0]} is not among the runs, 0 to {len(jobs) - 1}")
    recipe = recipe_of_study(jobs, out)
    if recipe != RECIPE:
        print(f"This study began under earlier defaults, and all its runs keep them: {recipe}")
    for index in chosen:
        print(f"{index:4}  {'to do' if jobs[index].commands(out) else 'done ':5}  {jobs[index]}")
    if options.list:
        return

    adopt_study(out, [job.folder(out) for job in jobs])
    if not options.tables:
        check_data(commands_by_data(jobs, out))
    failures = []
    for index in chosen:
        if jobs[index].commands(out):
            print(f"Running {index}: {jobs[index]}", flush=True)
            if log := run_job(jobs[index], out, recipe, _train_or_test):
                reason = log.read_text("utf-8", "replace").strip().rpartition("\n")[2][:200]
                failures.append(f"{index} ({jobs[index]}): {reason}; see {log}")
                print(f"Failed {failures[-1]}", flush=True)

    if not options.index or not any(job.commands(out) for job in jobs):
        from ordseg.experiments.studies.comparison import write_tables
        from ordseg.experiments.studies.plots import write_plots
        from ordseg.experiments.studies.results import finished_settings

        if settings := finished_settings(jobs, out):
            print(f"\n{write_tables(jobs, settings, out)}\nTables and plots are in {out}")
            write_plots(settings, out)
        elif not failures:
            raise OrdsegError(f"{out} holds no finished method of this study yet")
    if failures:
        raise OrdsegError("\n  ".join([f"{len(failures)} runs failed; the same command tries them again:", *failures]))


def _train_or_test(command_line: list[str]) -> int:
    return exit_status(trainer.run, ArgumentParser(f"ordseg {command_line[0]}"), command_line[1:])
