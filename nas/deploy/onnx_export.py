"""A trained model as one ONNX file, in float32 or in int8."""

import json

import numpy as np
import onnx
import torch

from nas.data.images import Pixels
from nas.deploy.onnx_graph import INPUT, write_graph
from nas.deploy.onnx_tracing import trace_graph
from nas.deploy.quantisation import quantise
from nas.deploy.sessions import input_batches, open_session
from nas.models.classifier import Classifier
from nas.models.folding import fold_batch_norm
from nas.system.errors import TrainingError
from search_spaces.plan import Plan

TOLERANCE = 1e-3


def to_onnx(model: Classifier, plan: Plan | None) -> bytes:
    """The file's content, once ONNX Runtime has agreed with PyTorch on it."""
    if plan:
        weights = fold_batch_norm(model).state_dict()
        graph = write_graph(plan, lambda name, _: weights[name].numpy())
    else:
        graph = trace_graph(model, model.shape, "The model")
    _check(content := _described(graph, model), model)
    return content


def to_int8(content: bytes, model: Classifier, calibration: Pixels) -> bytes:
    """From the content of the model's float32 file."""
    return _described(quantise(onnx.load_from_string(content), input_batches(calibration)), model)


def _described(graph: onnx.ModelProto, model: Classifier) -> bytes:
    """With all that a program needs to prepare an image, and to name its class."""
    channels, height, width = model.shape
    described = {
        "classes": json.dumps(model.classes, ensure_ascii=False),
        "image_size": str(height) if height == width else f"{height}x{width}",
        "channels": str(channels),
        "height": str(height),
        "width": str(width),
        "mode": "L" if channels == 1 else "RGB",
        "resize": "bicubic",
        "input": f"float32 N×{channels}×H×W, {'grey' if channels == 1 else 'RGB'} from 0 to 1",
        "preprocessing": (
            "Turn upright by EXIF, put on white if transparent, convert to RGB, stretch to height and width "
            "with Pillow's bicubic filter, convert to mode, and divide by 255."
        ),
    }
    if model.pixel_scale:
        described["pixel_scale"] = model.pixel_scale.model_dump_json()
    onnx.helper.set_model_props(graph, described)
    return bytes(graph.SerializeToString())


@torch.no_grad()
def _check(content: bytes, model: Classifier) -> None:
    session = open_session(content)
    for batch in (1, 5):
        images = torch.rand(batch, *model.shape, generator=torch.Generator().manual_seed(0))
        expected = model(images).numpy()
        gap = np.abs(session.run(None, {INPUT: images.numpy()})[0] - expected).max()
        if not gap <= TOLERANCE * max(1, np.abs(expected).max()):
            raise TrainingError(f"ONNX Runtime's logits differ from PyTorch's by {gap:.2g}, so no file was written.")
