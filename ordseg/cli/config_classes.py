"""The classes of a config, for the commands that need no torch."""

from collections.abc import Mapping
from typing import Any

from ordseg.catalog.declaration import declare_classes
from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes
from ordseg.files.configs import import_named
from ordseg.order import ClassOrder


def classes_in_config(config: Mapping[str, Any]) -> tuple[ClassOrder, LabelCodes]:
    """The order and the codes of a config's data section. Only a named data set costs the import of torch."""
    data = config["data"] if isinstance(config.get("data"), dict) else {}
    arguments = data.get("init_args") or ({} if "class_path" in data else data)
    if "classes" in arguments:
        return declare_classes(arguments["classes"], *map(arguments.get, ("edges", "allow", "abstract", "ignore")))
    name = data.get("class_path", "FolderDataModule")
    if name.endswith("FolderDataModule"):
        raise OrdsegError("the config has no data.classes; ordseg inspect --write-config writes them")

    import ordseg.data

    try:
        datamodule = (getattr(ordseg.data, name, None) or import_named(name))(**arguments)
    except TypeError as error:
        raise OrdsegError(f"the config's data section does not fit {name}: {error}") from None
    return datamodule.order, datamodule.codes
