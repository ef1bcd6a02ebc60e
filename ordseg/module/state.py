"""What a module writes into a checkpoint, and the checks when it reads one."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ordseg.checkpoint import FORMAT_VERSION, KEY, is_plain
from ordseg.errors import OrdsegError
from ordseg.module.weights import ClassWeights
from ordseg.order import ClassOrder

if TYPE_CHECKING:
    from ordseg.module.base import SegmenterBase


@dataclass
class Options:
    """The plain arguments of :class:`OrdinalSegmenter`."""

    arch: str
    encoder_name: str
    encoder_weights: bool | str | None
    in_channels: int | None
    arch_kwargs: dict[str, Any]
    head: str
    decode: str
    class_weights: ClassWeights | None
    dice_weight: float
    lr: float
    encoder_lr_factor: float
    weight_decay: float
    start_scale: float
    average_weights: bool
    init_from: str | Path | None
    compile: bool


def class_path(kind: type) -> str:
    """A class's name as configs write it. Ours go by their public names, which stay put."""
    return f"{'ordseg' if kind.__module__.startswith('ordseg.module') else kind.__module__}.{kind.__qualname__}"


def describe(module: "SegmenterBase", checkpoint: dict[str, Any]) -> None:
    """Add our entry, and keep only the arguments that load as plain values."""
    checkpoint[KEY] = checkpoint.get(KEY, {}) | {
        "format": FORMAT_VERSION,
        "module": class_path(type(module)),
        "network": module.given_network,
        "structure": _structure(module),
        "data": module.spec.to_dict(),
    }
    arguments = {name: str(value) if isinstance(value, Path) else value for name, value in module.hparams.items()}
    checkpoint["hyper_parameters"] = {k: v for k, v in arguments.items() if k[0] != "_" and is_plain(v)}


def arguments_for(kind: type, checkpoint: dict[str, Any]) -> dict[str, Any]:
    """The stored arguments that ``kind`` takes. None of them can name code for ordseg to load."""
    _check_class(kind, checkpoint[KEY])
    parameters = inspect.signature(kind).parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    return {
        name: value
        for name, value in checkpoint["hyper_parameters"].items()
        if (takes_any or name in parameters) and name not in ("order", "network", "init_from") and name[0] != "_"
    }


def check_same_model(module: "SegmenterBase", entry: dict[str, Any]) -> None:
    """Raise unless ``module`` is what the checkpoint's weights belong to."""
    _check_class(type(module), entry)
    if entry["network"] and not module.given_network:
        raise OrdsegError(
            f"the checkpoint holds the weights of a {entry['network']}; pass one as `network`, "
            "or on the command line as --model.network"
        )
    for name, value in _structure(module).items():
        if entry["structure"].get(name, value) != value:
            raise OrdsegError(
                f"{name}={value!r} conflicts with the checkpoint's {entry['structure'][name]!r}; "
                "leave it out, or fine-tune with init_from"
            )


def check_same_classes(model: ClassOrder, data: ClassOrder) -> None:
    """Raise unless both have the same classes in the same order. Allowed contacts may differ."""
    if (model.names, model.edges) != (data.names, data.edges):
        raise OrdsegError(
            f"the model's classes are [{model}], but the data's are [{data}]; "
            "declare the same classes, or fine-tune with init_from"
        )


def describe_decoding(module: "SegmenterBase") -> str:
    """Which contacts decoding removes, and which it leaves."""
    order, removed = module.order, module.enforced.forbidden_pairs if module.enforced else ()
    left = [pair for pair in order.forbidden_pairs if pair not in removed]
    if module.enforced is None:
        uncounted = module.options.decode == "auto"
        return "Decoding: argmax" + (", since no training masks were counted" if uncounted else "")
    if not left:
        return f"Decoding: removes {'every forbidden contact' if removed else 'nothing, as nothing is forbidden'}"
    return (
        f"Decoding: removes {order.describe(removed) or 'nothing'}; the training masks do have {order.describe(left)}"
    )


def _structure(module: "SegmenterBase") -> dict[str, Any]:
    options = module.options
    sizes = {k: list(v) if isinstance(v, tuple) else v for k, v in options.arch_kwargs.items() if is_plain(v)}
    network = {"arch": options.arch, "encoder_name": options.encoder_name, "arch_kwargs": sizes}
    return {"head": options.head} | ({} if module.given_network else network)


def _check_class(kind: type, entry: dict[str, Any]) -> None:
    if class_path(kind).startswith("ordseg.") and class_path(kind) != entry["module"]:
        raise OrdsegError(
            f"the checkpoint was written by {entry['module']}; name that class with --model, or `module_class`"
        )
