"""A trained model as one ONNX file."""

import json
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ordseg.errors import OrdsegError
from ordseg.files.writing import atomic
from ordseg.module import OrdinalSegmenter

_OPSET = 18  # the first whose Resize can antialias


class _Exported(nn.Module):
    def __init__(self, module: OrdinalSegmenter) -> None:
        super().__init__()
        self.module = module

    def forward(self, image: Tensor) -> Tensor:
        if size := self.module.spec.size:
            logits = self.module(interpolate(image, size, mode="bilinear", antialias=True))
            logits = interpolate(logits, image.shape[-2:], mode="bilinear", antialias=True)
        else:
            logits = self.module(image)
        return self.module.head.log_probs(logits).exp()


def export_onnx(module: OrdinalSegmenter, path: Path) -> None:
    """Write a model from float32 ``image`` ``(N, C, H, W)``, in its own values, to ``probabilities``.

    Resizing, standardisation and the head are inside; tiles and decoding are not. The metadata holds, as JSON,
    ``class_names``, ``mask_values``, the ``order`` that decoding should enforce, and the ``tile`` of training.
    """
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise OrdsegError('exporting needs the onnx extra; run pip install ".[onnx]" in the ordseg checkout')
    spec = module.cpu().spec
    free = torch.export.Dim.DYNAMIC
    program = torch.onnx.export(
        _Exported(module).eval(),
        (torch.zeros(2, len(spec.mean), 300, 420),),
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_shapes=({0: free, 2: free, 3: free},),
        opset_version=_OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    metadata = {
        "class_names": spec.order.names,
        "mask_values": [values[0] for values in spec.codes.to_dict()["classes"]],
        "order": (module.enforced or spec.order.allowing(spec.order.forbidden_pairs)).to_dict(),
        "tile": spec.crop,
    }
    program.model.metadata_props.update({name: json.dumps(value) for name, value in metadata.items()})
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this computer's paths
    with atomic(path) as scratch:
        scratch.write_bytes(program.model_proto.SerializeToString())
