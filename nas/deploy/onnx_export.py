"""A run's model as one ONNX file."""

import json
import logging
import warnings
from importlib.util import find_spec

import numpy as np
import torch

from nas.models.classifier import Classifier
from nas.models.folding import fold_batch_norm
from nas.system.errors import TrainingError
from nas.system.precision import readable_allow_tf32
from search_spaces.errors import InputError

TOLERANCE = 1e-3


def to_onnx(model: Classifier) -> bytes:
    """The file's content, once ONNX Runtime has agreed with PyTorch on it."""
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError('Exporting needs the onnx extra: pip install ".[onnx]" in the checkout.')
    serialised = _convert(model)
    _check(serialised, model)
    return serialised


def _convert(model: Classifier) -> bytes:
    example = torch.zeros(2, *model.shape)  # A batch of 1 would be fixed at 1.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), readable_allow_tf32():
        program = torch.onnx.export(
            fold_batch_norm(model),
            (example,),
            input_names=["images"],
            output_names=["logits"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    for node in proto.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
    described = {
        "classes": json.dumps(model.classes, ensure_ascii=False),
        "image_size": str(model.image_size),
        "input": "float32 N×3×H×W, RGB from 0 to 1",
    }
    if model.pixel_scale:
        described["pixel_scale"] = model.pixel_scale.model_dump_json()
    for key, value in described.items():
        proto.metadata_props.add(key=key, value=value)
    return bytes(proto.SerializeToString())


@torch.no_grad()
def _check(serialised: bytes, model: Classifier) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
    for batch in (1, 5):
        images = torch.rand(batch, *model.shape, generator=torch.Generator().manual_seed(0))
        expected = model(images).numpy()
        gap = np.abs(session.run(None, {"images": images.numpy()})[0] - expected).max()
        if not gap <= TOLERANCE * max(1, np.abs(expected).max()):
            raise TrainingError(f"ONNX Runtime's logits differ from PyTorch's by {gap:.2g}, so no file was written.")
