"""``ordseg fit``, ``validate``, ``test`` and ``train``."""

import logging
import signal
import warnings
from argparse import ArgumentParser

from ordseg.cli.startup import importing_torch
from ordseg.errors import OrdsegError

# Lightning's advice about things that ordseg has already taken care of.
_SETTLED = (
    ".*does not have many workers",
    ".*smaller than the logging interval",
    "Checkpoint directory .* exists and is not empty",
    ".*recommended to use `self.log.*sync_dist=True",
    "Be aware that when using `ckpt_path`",
    "Using `DistributedSampler` with the dataloaders",
    ".*isinstance\\(treespec, LeafSpec\\)",
)


def run(parser: ArgumentParser, args: list[str]) -> None:
    """Run the command that ``parser`` is named after; LightningCLI parses its options."""
    with importing_torch():
        from lightning.fabric.utilities.exceptions import MisconfigurationException
        from lightning.pytorch.utilities.exceptions import SIGTERMException

        from ordseg.experiments.parser import shortened
        from ordseg.experiments.run import Run
        from ordseg.report.page import format_scores

    for message in _SETTLED:
        warnings.filterwarnings("ignore", message)
    logging.getLogger("lightning.pytorch.utilities.rank_zero").addFilter(_is_news)
    try:
        job = Run(parser.prog.split()[-1], args, parser.description)
    except (ValueError, MisconfigurationException) as error:  # a constructor has refused an option
        raise OrdsegError(shortened(str(error))) from error
    try:
        scores = job.execute()
    except MisconfigurationException as error:
        raise OrdsegError(str(error)) from error
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None  # Lightning's own status would say that all went well
    if job.trainer.is_global_zero:
        if scores:
            print(f"\n{format_scores(scores)}")
        if job.command != "validate" and job.out and job.out.is_dir():
            print(f"\nFiles in {job.out}: {', '.join(sorted(path.name for path in job.out.glob('[!.]*')))}")


def _is_news(record: logging.LogRecord) -> bool:
    return not any(words in record.getMessage() for words in ("Tip:", "TPU available"))
