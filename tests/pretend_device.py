"""An accelerator that is not there: real CPU values behind a foreign device, under CUDA's rules.

Mixing it with the CPU raises, and whatever would make the host wait for a real card is counted. It runs no CUDA
kernel, CUDA autocast, fused optimizer or NCCL. A device stays registered for good, so this needs its own process:

    python -m tests.pretend_device WAITS.json train --config ...

``WAITS.json`` then has, for each batch of each loop, the lines of ordseg that waited.
"""

import json
import sys
from collections import defaultdict
from contextlib import nullcontext
from functools import wraps
from pathlib import Path

import torch
from lightning import Trainer
from lightning.pytorch.accelerators import CPUAccelerator
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch.overrides import TorchFunctionMode
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import ordseg
from ordseg.cli import main

NAME = "pretend"
PACKAGE = Path(ordseg.__file__).parent
READS_VALUES = {"_local_scalar_dense", "nonzero", "bincount", "equal", "masked_select", "_unique2", "is_nonzero"}
aten = torch.ops.aten

waits = defaultdict(list)
trainers = []


class OnDevice(torch.Tensor):
    """Says that it is on the device, and keeps its values in ``on_host``."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, on_host):
        layout = {"strides": on_host.stride(), "storage_offset": on_host.storage_offset(), "dtype": on_host.dtype}
        tensor = cls._make_wrapper_subclass(cls, on_host.shape, device=torch.device(NAME, 0), **layout)
        tensor.on_host = on_host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return run(operator, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"OnDevice({self.on_host})"

    def __format__(self, specification):
        return format(self.cpu(), specification)

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)


class Factories(TorchDispatchMode):
    """Also sees the operators that make a tensor on the device from none."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return run(operator, args, kwargs or {})


class Literals(TorchFunctionMode):
    """``torch.tensor`` copies its values to a device without any operator that could be seen."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function not in (torch.tensor, torch.as_tensor) or NAME not in str(kwargs.get("device")):
            return function(*args, **kwargs)
        if torch.is_tensor(args[0]):
            return args[0].to(NAME, kwargs.get("dtype"))
        return function(*args, **kwargs | {"device": "cpu"}).to(NAME)


def run(operator, args, kwargs):
    leaves = tree_leaves((args, kwargs))
    reads_device = any(isinstance(each, OnDevice) for each in leaves)
    if not (reads_device or any(isinstance(each, torch.device) and each.type == NAME for each in leaves)):
        return operator(*args, **kwargs)
    with Factories():
        if (result := operator.decompose(*args, **kwargs)) is not NotImplemented:
            return result

    ends_on_device = kwargs["device"].type == NAME if kwargs.get("device") else reads_device
    apply_cudas_rules(operator, args, kwargs, reads_device, ends_on_device)
    result = run_on_host(operator, args, kwargs)
    if operator._schema.is_mutable and operator._schema.returns and operator._schema.returns[0].alias_info:
        return kwargs.get("out", args[0])
    with torch.inference_mode(args[0].is_inference()) if operator.is_view else nullcontext():
        return tree_map_only(torch.Tensor, OnDevice, result) if ends_on_device else result


def apply_cudas_rules(operator, args, kwargs, reads_device, ends_on_device):
    name = operator.overloadpacket.__name__
    tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
    has_host_array = any(each.ndim and not isinstance(each, OnDevice) for each in tensors)
    if name == "_to_copy":
        does_wait = reads_device != ends_on_device and not kwargs.get("non_blocking")
    elif name == "copy_":
        does_wait = isinstance(args[0], OnDevice) != isinstance(args[1], OnDevice) and args[2:] != (True,)
    elif name.startswith("index") and isinstance(args[0], OnDevice) and isinstance(args[1], list):
        does_wait = has_host_array or any(each is not None and each.dtype == torch.bool for each in args[1])
    else:
        writes_to_host = operator._schema.is_mutable and type(args[0]) is torch.Tensor
        takes_only_a_shape = name.endswith("_like") or name.startswith("new_")
        if reads_device and (has_host_array or writes_to_host) and not takes_only_a_shape:
            raise RuntimeError(f"{operator} mixes the device with the CPU")
        does_wait = name in READS_VALUES
    # The order's tables are made once on a real device, but ordseg keeps none that are of a subclass of Tensor.
    if does_wait and (line := line_of_ordseg()) and "order_tables" not in line:
        waits[current_batch()].append(line)


def run_on_host(operator, args, kwargs):
    args, kwargs = tree_map_only(OnDevice, lambda tensor: tensor.on_host, (args, kwargs))
    kwargs = kwargs | {"device": torch.device("cpu")} if kwargs.get("device") else kwargs
    if operator is aten.convolution_overrideable.default:
        return aten.convolution(*args)
    if operator is aten.convolution_backward_overrideable.default:
        gradient, images, weight, *settings = args
        return aten.convolution_backward(gradient, images, weight, [len(weight)], *settings)
    return operator(*args, **kwargs)


def line_of_ordseg():
    """The innermost line of ordseg that is running, unless all it does is to start Lightning's loop."""
    frame = sys._getframe()
    while frame and not Path(frame.f_code.co_filename).is_relative_to(PACKAGE):
        if frame.f_code.co_filename.endswith(("trainer/trainer.py", "torch/optim/optimizer.py")):
            return None
        frame = frame.f_back
    return frame and f"{Path(frame.f_code.co_filename).relative_to(PACKAGE)}:{frame.f_code.co_name}"


def current_batch():
    """Such as ``train 2.0`` for the first batch of the third epoch; empty between batches."""
    trainer = trainers[-1] if trainers else None
    if trainer and (trainer.training or trainer.validating):
        epoch_loop = trainer.fit_loop.epoch_loop
        progress = (epoch_loop if trainer.training else epoch_loop.val_loop).batch_progress.current
        frame = sys._getframe()
        while frame and frame.f_code.co_name not in ("_evaluation_step", "advance"):
            frame = frame.f_back
        if frame and frame.f_locals["self"] is (epoch_loop if trainer.training else epoch_loop.val_loop):
            return f"{trainer.state.stage.value} {trainer.current_epoch}.{progress.completed}"
    return ""


def install():
    """Register the device, and have every Trainer on one CPU use it."""
    backend_registration._setup_privateuseone_for_python_backend(NAME)
    backend = getattr(torch, NAME)
    backend.get_amp_supported_dtype = lambda: [torch.bfloat16, torch.float16]
    backend.get_rng_state, backend.set_rng_state = lambda *args: torch.zeros(1), lambda *args: None
    SingleDeviceStrategy.root_device = property(lambda strategy: torch.device(NAME, 0))
    CPUAccelerator.setup_device = lambda accelerator, device: None

    def remembering(trainer, *args, construct=Trainer.__init__, **kwargs):
        construct(trainer, *args, **kwargs)
        trainers.append(trainer)

    Trainer.__init__ = wraps(Trainer.__init__)(remembering)


if __name__ == "__main__":
    install()
    with Literals(), Factories(), torch.autograd.set_multithreading_enabled(False):
        status = main(sys.argv[2:])
    Path(sys.argv[1]).write_text(json.dumps(waits))
    sys.exit(status)
