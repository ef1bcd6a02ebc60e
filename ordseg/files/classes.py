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
    if isinstance(classes, str) or not isinstance(classes, Mapping | Sequence):
        raise OrdsegError(
            f"classes={classes!r} must give each class's name and mask value, as {{background: 0, cell: 255}}"
        )
    if isinstance(classes, Mapping) and (empty := [name for name, value in classes.items() if value is None]):
        raise OrdsegError(f'the class {empty[0]} has no mask value; in YAML a colour needs quotes, as "#ff8000"')
    if abstract and edges is None:
        raise OrdsegError("`abstract` classes need `edges` that say what lies inside them")
    if edges is None:
        order = ClassOrder.chain(classes, allow or ())
    else:
        order = ClassOrder.from_edges([*classes, *(abstract or ())], edges, allow or (), abstract or ())
    return order, LabelCodes.parse(classes.values() if isinstance(classes, Mapping) else range(len(classes)), ignore)


def classes_in_config(config: Mapping[str, Any]) -> tuple[ClassOrder, LabelCodes]:
    """The order and the codes of a config's data section. Only a named data set costs the import of torch."""
    data = config["data"] if isinstance(config.get("data"), dict) else {}
    arguments = data.get("init_args") or ({} if "class_path" in data else data)
    if "classes" in arguments:
        return declare_classes(arguments["classes"], *map(arguments.get, ("edges", "allow", "abstract", "ignore")))
    if data.get("class_path", "FolderDataModule").endswith("FolderDataModule"):
        raise OrdsegError("the config has no data.classes; ordseg inspect --write-config writes them")
    name = data["class_path"]
    try:
        datamodule = import_named(name if "." in name else f"ordseg.data.{name}")(**arguments)
    except TypeError as error:
        raise OrdsegError(f"the config's data section does not fit {name}: {error}") from None
    return datamodule.order, datamodule.codes
