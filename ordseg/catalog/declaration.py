"""The class declaration of a config: names, mask values and order."""

from collections.abc import Mapping, Sequence

from ordseg.errors import OrdsegError
from ordseg.files.codes import LabelCodes, Value
from ordseg.order import ClassOrder, ClassPairs


def declare_classes(
    classes: Mapping[str, Value] | Sequence[str],
    edges: ClassPairs | None = None,
    allow: ClassPairs | None = None,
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
