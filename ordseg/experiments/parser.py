"""LightningCLI's parser, with short errors and configs from any editor."""

import json
import re
from pathlib import Path
from typing import Any, NoReturn

from jsonargparse import Namespace, set_dumper
from lightning.pytorch.cli import LightningArgumentParser

from ordseg.errors import OrdsegError
from ordseg.files.configs import as_yaml, read_yaml

_MOST_LINES = 6
# Of a union's many complaints, those that only say "not that type" explain nothing.
_BOILERPLATE = re.compile(
    r"[\s-]*(Errors:|Subtypes:|Given value type|Given value: \[?N[a-zA-Z]+\(|Does not validate|Subclass types"
    r"|Expected a <|Not a valid subclass|a class path|a dict with)"
)

set_dumper("yaml", as_yaml)  # Its own leaves a class named 1e3 without quotes, and then reads that as a number.


def shortened(message: str) -> str:
    """The lines of a jsonargparse error that say what is wrong."""
    useful = [line[:240] for line in message.splitlines() if line.strip() and not _BOILERPLATE.match(line)]
    return re.sub(r'Parser key "(.*)":', r"\1 is not valid:", "\n".join(useful[:_MOST_LINES])) or message


class Parser(LightningArgumentParser):
    """Raises its errors, without the page of usage that would bury them."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise OrdsegError(shortened(str(message))) from ex

    def parse_path(self, cfg_path: Any, *args: Any, **kwargs: Any) -> Namespace:
        text = json.dumps(read_yaml(Path(cfg_path)), default=str)
        parsed: Namespace = self.parse_string(text, cfg_path, *args, **kwargs)
        return parsed
