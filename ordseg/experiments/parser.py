"""LightningCLI's parser, with short errors and configs from any editor."""

import json
import re
from pathlib import Path
from typing import Any, NoReturn

from jsonargparse import Namespace
from lightning.pytorch.cli import LightningArgumentParser

from ordseg.errors import OrdsegError
from ordseg.files.configs import read_yaml

_MOST_LINES = 8


class Parser(LightningArgumentParser):
    """Raises its errors, without the page of usage that would bury them."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        lines = [line[:240] for line in str(message).splitlines() if line.strip()]
        # Of a union's many complaints, those that only say "not that type" explain nothing.
        useful = [
            line for line in lines if not re.match(r"\s*(- Expected a <class|Errors:|Subtypes:|Given value type)", line)
        ]
        raise OrdsegError("\n".join(useful[:_MOST_LINES])) from ex

    def parse_path(self, cfg_path: Any, *args: Any, **kwargs: Any) -> Namespace:
        return self.parse_string(json.dumps(read_yaml(Path(cfg_path)), default=str), cfg_path, *args, **kwargs)
