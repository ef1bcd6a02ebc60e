"""What a checkpoint says about the model that wrote it, and the checks against the model that reads it."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from ordseg.checkpoint import KEY, is_plain
from ordseg.errors import OrdsegError


@dataclass(frozen=True)
class ModelIdentity:
    """All that must be equal for a checkpoint's weights to belong to a module.

    Attributes:
        module: The module's class.
        network: The class of the network, if the user gave one.
        structure: The options that shape the weights.
    """

    module: str
    network: str | None
    structure: dict[str, Any]

    @classmethod
    def of(cls, module_class: type, options: SimpleNamespace) -> Self:
        """The identity of a module with these options."""
        if options.network is not None:
            return cls(class_path(module_class), class_path(type(options.network)), {"head": options.head})
        plain = {name: value for name, value in (options.arch_kwargs or {}).items() if is_plain(value)}
        structure = {
            "head": options.head,
            "arch": options.arch.lower(),
            "encoder_name": options.encoder_name,
            "arch_kwargs": {name: list(value) if isinstance(value, tuple) else value for name, value in plain.items()},
        }
        return cls(class_path(module_class), None, structure)

    def check_wrote(self, entry: Mapping[str, Any]) -> None:
        """Raise unless such a module wrote a checkpoint's entry."""
        _check_class(self.module, entry)
        if entry["network"] and not self.network:
            raise OrdsegError(
                f"the checkpoint holds the weights of a {entry['network']}; pass one as `network`, "
                "or on the command line as --model.network"
            )
        for name, value in self.structure.items():
            if entry["structure"].get(name, value) != value:
                raise OrdsegError(
                    f"{name}={value!r} conflicts with the checkpoint's {entry['structure'][name]!r}; "
                    "leave it out, or fine-tune with init_from"
                )


def class_path(kind: type) -> str:
    """A class's name as configs write it. Ours go by their public names, which stay put."""
    return f"{'ordseg' if kind.__module__.startswith('ordseg.module') else kind.__module__}.{kind.__qualname__}"


def plain_arguments(hparams: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a module that a checkpoint can hold as plain values."""
    arguments = {name: str(value) if isinstance(value, Path) else value for name, value in hparams.items()}
    return {name: value for name, value in arguments.items() if name[0] != "_" and is_plain(value)}


def changed_arguments(stored: Mapping[str, Any], hparams: Mapping[str, Any]) -> list[str]:
    """A sentence for each argument that differs from the checkpoint's, which Lightning would resume in silence."""
    return [
        f"the checkpoint was trained with {name}={stored[name]!r}, and training goes on with {value!r}"
        for name, value in plain_arguments(hparams).items()
        if name != "init_from" and repr(stored.get(name, value)) != repr(value)
    ]


def check_resumable(stored: Mapping[str, Any], hparams: Mapping[str, Any], has_default_schedule: bool) -> None:
    """Raise if an option has changed that the checkpoint's optimizer would leave without effect."""
    fixed = ["encoder_weights", *([] if has_default_schedule else ["lr", "encoder_lr_factor", "weight_decay"])]
    for name in fixed:
        if name in stored and hparams.get(name, stored[name]) != stored[name]:
            raise OrdsegError(
                f"{name}={hparams[name]!r} cannot take effect in a resumed fit, which began with "
                f"{stored[name]!r}; leave it as it was, or take only the weights with init_from"
            )


def arguments_for(kind: type, checkpoint: dict[str, Any]) -> dict[str, Any]:
    """The stored arguments that ``kind`` takes. None of them can name code for ordseg to load."""
    _check_class(class_path(kind), checkpoint[KEY])
    parameters = inspect.signature(kind).parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    return {
        name: value
        for name, value in checkpoint["hyper_parameters"].items()
        if (takes_any or name in parameters) and name not in ("order", "network", "init_from") and name[0] != "_"
    }


def _check_class(module: str, entry: Mapping[str, Any]) -> None:
    if module.startswith("ordseg.") and module != entry["module"]:
        raise OrdsegError(
            f"the checkpoint was written by {entry['module']}; name that class with --model, or `module_class`"
        )
