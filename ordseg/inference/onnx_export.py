"""A trained model as one ONNX file."""

import json
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from ordseg.errors import OrdsegError
from ordseg.files.atomic import atomic
from ordseg.module import OrdinalSegmenter
from ordseg.pipeline import pipeline_of

_OPSET = 18  # the first whose Resize can antialias
_EXAMPLE_SHAPES = {2: (300, 420), 3: (70, 90, 110)}


class _Exported(nn.Module):
    def __init__(self, module: OrdinalSegmenter) -> None:
        super().__init__()
        self.module = module

    def forward(self, image: Tensor) -> Tensor:
        pipeline = pipeline_of(self.module)
        return pipeline.head.log_probs(self.module.predict_logits(pipeline.normalise_like_loader(image))).exp()


def export_onnx(module: OrdinalSegmenter, path: Path) -> None:
    """Write a model from float32 ``image`` ``(N, C, *spatial)``, in its own values, to ``probabilities``.

    Resizing, standardisation and the head are inside; the sliding window and decoding are not. The metadata holds,
    as JSON, ``class_names``, ``mask_values``, the ``rules`` that decoding should enforce, the ``order`` with just
    their prohibitions, and the ``tile`` of training.
    """
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise OrdsegError('exporting needs the onnx extra; run pip install ".[onnx]" in the ordseg checkout')
    spec = pipeline_of(module.cpu()).spec
    any_size = dict.fromkeys([0, *range(2, 2 + spec.rank)], torch.export.Dim.DYNAMIC)
    program = torch.onnx.export(
        _Exported(module).eval(),
        (torch.zeros(2, spec.channels, *_EXAMPLE_SHAPES[spec.rank]),),
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_shapes=(any_size,),
        opset_version=_OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    enforced = module.enforcement.rules
    metadata = {
        "class_names": spec.order.names,
        "mask_values": [values[0] for values in spec.codes.to_dict()["classes"]],
        "order": enforced.as_order(spec.rank).to_dict(),
        "rules": enforced.to_dict(),
        "tile": spec.crop,
    }
    program.model.metadata_props.update({name: json.dumps(value) for name, value in metadata.items()})
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this computer's paths
    with atomic(path) as file:
        file.write(program.model_proto.SerializeToString())
