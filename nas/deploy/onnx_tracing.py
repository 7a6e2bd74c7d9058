"""An ONNX graph from PyTorch's own exporter, for a model that has no plan to write it from."""

import logging
import warnings

import onnx
import torch
from torch import nn

from nas.deploy.onnx_graph import INPUT, OUTPUT
from nas.models.sources import failing_as_input_error
from nas.system.precision import readable_allow_tf32
from search_spaces.shapes import Shape


def trace_graph(module: nn.Module, shape: Shape, name: str) -> onnx.ModelProto:
    example = torch.zeros(2, *shape)  # A batch of 1 would be fixed at 1.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    failure = f"{name} cannot be exported to ONNX, so only --runtime torch can time it"
    with warnings.catch_warnings(action="ignore"), readable_allow_tf32(), failing_as_input_error(failure):
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
    return graph
