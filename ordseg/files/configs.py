"""YAML files, read without torch."""

import re
from collections import Counter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml

from ordseg.errors import OrdsegError
from ordseg.files.text import read_text

_BOOLEANS = {"true": True, "false": False}


class _Loader(yaml.SafeLoader):
    """Reads YAML as people mean it: keys and `no` stay text, 1e-3 is a number, and 010 is ten."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
        counts = Counter(key.value for key in keys)
        for key in keys:
            key.tag = "tag:yaml.org,2002:str"
            if counts[key.value] > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Puts quotes around the text that our loader, or that of jsonargparse, would take for a number."""


def _whole_number(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> int | str:
    return node.value if ":" in node.value else int(node.value, 10 if node.value.lstrip("+-").isdigit() else 0)


_Loader.add_constructor("tag:yaml.org,2002:bool", lambda _, node: _BOOLEANS.get(node.value.lower(), node.value))
_Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[\d_.]+[eE][-+]?\d+$"), "-+.0123456789")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    if not path.is_file():
        raise OrdsegError(f"{path}: no such config file")
    return parse_yaml(read_text(path), path)


def as_yaml(values: Any) -> str:
    """Text that :func:`read_yaml` reads back as the same values."""
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def parse_yaml(text: str, path: object) -> dict[str, Any]:
    """The mapping in a YAML text. ``path`` says in messages where that is from."""
    try:
        values = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tab = "; indent with spaces, not tabs" if "\\t" in str(error.problem) else ""
        raise OrdsegError(f"{path}{line}: not valid YAML, {error.problem}{tab}") from None
    except yaml.YAMLError as error:
        raise OrdsegError(f"{path}: not valid YAML, {error}") from None
    if not isinstance(values, dict):
        raise OrdsegError(f"{path}: expected lines of `key: value`")
    return values


def import_named(path: str) -> Any:
    """The class or function that the user has named, as ``package.module.Name``."""
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise OrdsegError(f"cannot import {path} ({error}); is its folder on PYTHONPATH?") from None
