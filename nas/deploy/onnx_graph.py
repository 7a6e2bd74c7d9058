"""A plan as an ONNX graph, without torch. What is timed and what is exported both come from here."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from nas import __version__
from search_spaces.block_plan import BlockPlan
from search_spaces.chains import Chain, Kind, Operation
from search_spaces.plan import Plan

INPUT, OUTPUT = "images", "logits"
_OPSET, _IR_VERSION = 18, 8

Floats = NDArray[np.float32]
Weights = Callable[[str, tuple[int, ...]], Floats]
"""Gives a tensor from its shape, and its name in a classifier whose BatchNorm has been folded."""
Tensors = dict[str, tuple[int, ...]]


def _window(operation: Operation) -> dict[str, Any]:
    return {"kernel_shape": [operation.kernel] * 2, "strides": [operation.stride] * 2, "pads": [operation.padding] * 4}


def _weighted(operation: Operation, *kernel: int) -> Tensors:
    written = operation.output.channels
    return {"weight": (written, operation.fan_in, *kernel)} | ({"bias": (written,)} if operation.bias else {})


def _statistics(operation: Operation) -> Tensors:
    return dict.fromkeys(("weight", "bias", "running_mean", "running_var"), (operation.input.channels,))


# An operation's ONNX operator, the tensors that follow its input, and its attributes.
_NODES: dict[Kind, Callable[[Operation], tuple[str, Tensors, dict[str, Any]]]] = {
    "conv": lambda op: ("Conv", _weighted(op, op.kernel, op.kernel), _window(op) | {"group": op.groups}),
    "linear": lambda op: ("Gemm", _weighted(op), {"transB": 1}),
    "norm": lambda op: ("BatchNormalization", _statistics(op), {}),
    "relu": lambda op: ("Relu", {}, {}),
    "sigmoid": lambda op: ("Sigmoid", {}, {}),
    "avg_pool": lambda op: ("AveragePool", {}, _window(op)),
    "max_pool": lambda op: ("MaxPool", {}, _window(op)),
    "global_pool": lambda op: ("GlobalAveragePool", {}, {}),
    "flatten": lambda op: ("Flatten", {}, {}),
}


def write_graph(plan: Plan, weights: Weights) -> onnx.ModelProto:
    """A classifier: it scales its input, and takes a batch of any size."""
    writer, shape = _Writer(weights), plan.stem.operations[0].input
    features = writer.node("Sub", [INPUT], {"mean": (shape.channels, 1, 1)})
    features = writer.node("Div", [features], {"std": (shape.channels, 1, 1)})
    features = writer.chain("network.stem", plan.stem, features)
    for number, block in enumerate(plan.blocks, 1):
        features = writer.block(f"network.block{number}", block, features)
    writer.chain("network.head", plan.head, features)
    graph = writer.model.graph
    graph.name, graph.node[-1].output[0] = plan.architecture.key, OUTPUT
    graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["batch", *shape]))
    graph.output.append(helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["batch", plan.head.shape.channels]))
    return writer.model


def untrained_weights() -> Weights:
    """For timing. They keep activations near 1, as denormal numbers are slow and infinite ones can't be quantised."""
    noise = np.random.default_rng(0).uniform(-1, 1, 2**14 + 1).astype(np.float32)

    def tensor(name: str, shape: tuple[int, ...]) -> Floats:
        if len(shape) == 1 or name in ("mean", "std"):
            return np.resize(0.75 + noise[:251] / 4, shape)
        return np.resize(noise * np.float32(np.sqrt(3 / np.prod(shape[1:]))), shape)

    return tensor


class _Writer:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.model = onnx.ModelProto(
            ir_version=_IR_VERSION,
            opset_import=[helper.make_opsetid("", _OPSET)],
            producer_name="connectivity-search",
            producer_version=__version__,
        )

    def node(self, operator: str, inputs: Sequence[str], tensors: Tensors, **attributes: Any) -> str:
        """Gives its output. Names are short, as the quantiser repeats each one a dozen times."""
        graph, inputs = self.model.graph, list(inputs)
        for name, shape in tensors.items():
            inputs.append(f"w{len(graph.initializer)}")
            content = self._weights(name, shape).astype("<f4", copy=False).tobytes()
            graph.initializer.add(name=inputs[-1], dims=shape, data_type=TensorProto.FLOAT, raw_data=content)
        graph.node.append(helper.make_node(operator, inputs, [output := f"x{len(graph.node)}"], **attributes))
        return output

    def chain(self, path: str, chain: Chain, features: str) -> str:
        for operation in _deployed(chain):
            operator, tensors, attributes = _NODES[operation.kind](operation)
            named = {f"{path}.{operation.name}.{name}": shape for name, shape in tensors.items()}
            features = self.node(operator, [features], named, **attributes)
        return features

    def block(self, path: str, block: BlockPlan, features: str) -> str:
        values = [features]
        for step in block.steps:
            inputs = [values[value] for value in step.inputs]
            match step.kind:
                case "chain":
                    features = self.chain(f"{path}.{step.path}", block.chains[step.path], *inputs)
                case "concat":
                    features = self.node("Concat", inputs, {}, axis=1)
                case "add":
                    features = self.node("Add", inputs, {})
                case "gate":
                    change = self.node("Mul", [inputs[2], self.node("Sub", [inputs[1], inputs[0]], {})], {})
                    features = self.node("Add", [inputs[0], change], {})
            values.append(features)
        return features


def _deployed(chain: Chain) -> Iterator[Operation]:
    """Without dropout, and without each BatchNorm that `fold_batch_norm` takes into a neighbour."""
    operations = [operation for operation in chain.operations if operation.kind != "dropout"]
    kinds = [operation.kind for operation in operations]
    for place, operation in enumerate(operations):
        following = next((kind for kind in kinds[place + 1 :] if kind not in ("global_pool", "flatten")), None)
        if operation.kind == "conv" and following == "norm":
            yield operation._replace(bias=True)
        elif operation.kind != "norm" or not (kinds[:place][-1:] == ["conv"] or following == "linear"):
            yield operation
