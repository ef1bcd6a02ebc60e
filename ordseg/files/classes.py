"""The class declaration of a config: names, mask values and order."""

from collections.abc import Mapping, Sequence
from typing import Any

from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes, Value
from ordseg.files.configs import import_named
from ordseg.order import ClassOrder, Pairs


def declare_classes(
    classes: Mapping[str, Value] | Sequence[str],
    edges: Pairs | None = None,
    allow: Pairs | None = None,
    abstract: Sequence[str] | None = None,
    ignore: Value | None = None,
) -> tuple[ClassOrder, LabelCodes]:
    """The order and the codes that ``FolderDataModule``'s arguments of these names describe."""
    if abstract and edges is None:
        raise OrdsegError("`abstract` classes need `edges` that say what lies inside them")
    if edges is None:
        order = ClassOrder.chain(classes, allow or ())
    else:
        order = ClassOrder.from_edges([*classes, *(abstract or ())], edges, allow or (), abstract or ())
    return order, LabelCodes.parse(classes.values() if isinstance(classes, Mapping) else range(len(classes)), ignore)


def classes_in_config(config: Mapping[str, Any]) -> tuple[ClassOrder, LabelCodes]:
    """The order and the codes of a config's data section. Only a named data set costs the import of torch."""
    data = config.get("data") or {}
    arguments = data.get("init_args") or ({} if "class_path" in data else data)
    if "classes" in arguments:
        return declare_classes(arguments["classes"], *map(arguments.get, ("edges", "allow", "abstract", "ignore")))
    if "class_path" not in data:
        raise OrdsegError("the config has no data.classes; ordseg inspect --write-config writes them")
    name = data["class_path"]
    datamodule = import_named(name if "." in name else f"ordseg.data.{name}")(**arguments)
    return datamodule.order, datamodule.codes
