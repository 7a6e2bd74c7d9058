"""An ONNX graph in 8-bit integers, by ONNX Runtime's own quantiser."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from nas.deploy.onnx_graph import INPUT, Floats

_FLOAT_OPERATORS = {"Sub", "Div", "BatchNormalization"}
"""They have no integer kernels, so rounding their weights would only cost accuracy."""
_WINDOW = {"kernel_shape", "strides", "pads"}


def quantise(graph: onnx.ModelProto, calibration: Iterable[Floats]) -> onnx.ModelProto:
    """Each activation's range is the one that it takes on these batches. Input and logits stay float32."""
    with tempfile.TemporaryDirectory() as folder, _without_default_log():
        original, quantised = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(graph := _pools_as_convolutions(graph), original)
        quantize_static(
            original,
            quantised,
            _Batches(calibration),
            op_types_to_quantize=sorted({node.op_type for node in graph.graph.node} - _FLOAT_OPERATORS),
            per_channel=True,
            reduce_range=True,  # Weights of 7 bits: x86 processors without VNNI overflow with 8.
            activation_type=QuantType.QUInt8,
            extra_options={"OpTypesToExcludeOutputQuantization": ["Gemm"]},  # Rounded logits would tie.
        )
        return onnx.load(quantised)


def _pools_as_convolutions(graph: onnx.ModelProto) -> onnx.ModelProto:
    """An average pool is a depthwise convolution with equal weights, whose integer kernel is several times as fast."""
    graph = onnx.shape_inference.infer_shapes(graph)
    shapes = {tensor.name: tensor.type.tensor_type.shape for tensor in graph.graph.value_info}
    for node in graph.graph.node:
        window = {each.name: each.ints for each in node.attribute}
        if node.op_type == "AveragePool" and window.keys() <= _WINDOW and not any(window.get("pads", ())):
            channels, kernel = shapes[node.input[0]].dim[1].dim_value, window["kernel_shape"]
            weights = np.full((channels, 1, *kernel), 1 / np.prod(kernel), np.float32)
            node.op_type = "Conv"
            node.input.append(f"{node.output[0]}w")
            node.attribute.append(helper.make_attribute("group", channels))
            graph.graph.initializer.append(numpy_helper.from_array(weights, node.input[1]))
    return graph


class _Batches(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterable[Floats]) -> None:
        self._inputs = ({INPUT: batch} for batch in batches)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._inputs, None)


@contextmanager
def _without_default_log() -> Iterator[None]:
    """The quantiser gives advice to the root logger, which starts to print if it has no handler."""
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
