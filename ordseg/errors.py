"""The errors that a user can mend. The command line prints them without a traceback."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

MOST_LISTED = 5


class OrdsegError(ValueError):
    """A wrong argument or file. The message names the cause and the remedy."""


class DataError(OrdsegError):
    """Everything that is wrong with a set of files."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n  ".join([f"{len(self.problems)} problems with the data:", *self.problems])


class WeightsError(OrdsegError, RuntimeError):
    """Weights that do not fit a network. It is also the kind of error that torch raises for those."""


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    """Raise an error that lists the choices unless ``value`` is one of them."""
    if value not in choices:
        raise OrdsegError(f"{argument}={value!r} is unknown; choose from {', '.join(choices)}")


@contextmanager
def naming(source: object, unless_named: Iterable[object] = ()) -> Iterator[None]:
    """Begin the message of any :class:`OrdsegError` in the block with the file or the thing that it is about.

    A message that names one of ``unless_named`` stays as it is.
    """
    try:
        yield
    except OrdsegError as error:
        if any(str(other) in str(error) for other in unless_named):
            raise
        raise OrdsegError(f"{source}: {error}") from None


def short_list(items: Iterable[str]) -> str:
    """The first few items, and how many more there are."""
    listed = list(items)
    more = len(listed) - MOST_LISTED
    return ", ".join(listed[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
