"""The classes and the rules of a config, for the commands that need no torch."""

from collections.abc import Mapping
from typing import Any

from ordseg.catalog.declaration import declare_classes
from ordseg.errors import OrdsegError, check_choice
from ordseg.files.codes import LabelCodes
from ordseg.files.configs import import_named
from ordseg.rules.declared import KEYS, DeclaredRules
from ordseg.rules.rule_set import Rules

FOLDER_KEYS = (
    *("root", "classes", "edges", "allow", "abstract", "ignore", "images", "masks", "index", "select"),
    *("size", "crop", "batch_size", "augment", "split", "unlabelled", "cache_gb", "num_workers", "learn_rules"),
    *("group_by", "threshold", *KEYS),
)
"""The options of ``FolderDataModule``, which cannot be asked without importing torch."""


def data_arguments(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options in a config's data section, in its short or its long form."""
    data = config["data"] if isinstance(config.get("data"), dict) else {}
    arguments: Mapping[str, Any] = data.get("init_args") or ({} if "class_path" in data else data)
    return arguments


def rules_in_config(config: Mapping[str, Any]) -> tuple[Rules, LabelCodes]:
    """The rules and the codes that a config's data section states. Only a named data set costs the import of torch."""
    data = config["data"] if isinstance(config.get("data"), dict) else {}
    arguments = data_arguments(config)
    name = data.get("class_path", "FolderDataModule")
    if "classes" in arguments:
        for key in arguments if name.endswith("FolderDataModule") else ():
            check_choice("data: key", key, FOLDER_KEYS)  # A misspelt rule would be no rule.
        order, codes = declare_classes(
            arguments["classes"], *map(arguments.get, ("edges", "allow", "abstract", "ignore"))
        )
        return DeclaredRules.parse(order, *map(arguments.get, KEYS)).over(Rules.of_order(order)), codes
    if name.endswith("FolderDataModule"):
        raise OrdsegError("the config has no data.classes; ordseg inspect --write-config writes them")

    import ordseg.data

    try:
        datamodule = (getattr(ordseg.data, name, None) or import_named(name))(**arguments)
    except TypeError as error:
        raise OrdsegError(f"the config's data section does not fit {name}: {error}") from None
    return datamodule.declared_rules.over(Rules.of_order(datamodule.order)), datamodule.codes
