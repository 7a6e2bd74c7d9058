"""Operations with their shapes, and chains of them."""

from typing import Literal, NamedTuple

from search_spaces.layers import Convolution, Layer
from search_spaces.shapes import Shape

Kind = Literal["conv", "linear", "norm", "relu", "sigmoid", "dropout", "avg_pool", "max_pool", "global_pool", "flatten"]
Segments = tuple[tuple[int, int], ...]
"""The source and the number of channels of each part of a concatenation."""


class Operation(NamedTuple):
    name: str
    kind: Kind
    input: Shape
    output: Shape
    kernel: int = 1
    stride: int = 1
    bias: bool = False
    segments: Segments = ()
    groups: int = 1

    @property
    def padding(self) -> int:
        return (self.kernel - 1) // 2 if self.kernel > self.stride else 0

    @property
    def fan_in(self) -> int:
        """The channels that each filter reads."""
        return self.input.channels // self.groups


class Chain:
    """Operations that follow one another. Each method appends, fed by the last."""

    def __init__(self, shape: Shape, segments: Segments = ()) -> None:
        self.shape = shape
        self.operations: list[Operation] = []
        self._segments = segments

    def add(self, name: str, kind: Kind, output: Shape | None = None) -> Chain:
        return self._append(Operation(name, kind, self.shape, output or self.shape))

    def window(
        self, name: str, kind: Kind, channels: int, kernel: int, stride: int, bias: bool, groups: int = 1
    ) -> Chain:
        operation = Operation(name, kind, self.shape, self.shape, kernel, stride, bias, groups=groups)
        if kind == "conv" and groups == 1:  # The first convolution that mixes channels weighs the links.
            operation, self._segments = operation._replace(segments=self._segments), ()
        height, width = ((side + 2 * operation.padding - kernel) // stride + 1 for side in self.shape[1:])
        return self._append(operation._replace(output=Shape(channels, height, width)))

    def pool(self, kind: Kind, kernel: int) -> Chain:
        return self.window("pool", kind, self.shape.channels, kernel, 2, False)

    def linear(self, name: str, features: int) -> Chain:
        return self.window(name, "linear", features, 1, 1, True)

    def unit(
        self, layer: Layer, convolution: Convolution, width: int, stride: int = 1, *, is_activated: bool = False
    ) -> Chain:
        """A convolution with its layer's normalisation and activation, but for what its input `is_activated` by."""
        prefix, kernel, narrowing, is_depthwise = convolution
        channels = self.shape.channels if is_depthwise else max(1, width // narrowing)
        for part in layer.parts[-1:] if is_activated else layer.parts:
            if part == "conv":
                self.window(
                    prefix + part, part, channels, kernel, stride, not layer.has_norm, channels if is_depthwise else 1
                )
            elif not (is_depthwise and part == "relu"):
                self.add(prefix + part, part)
        return self if is_depthwise else self.add(prefix + "dropout", "dropout")

    def _append(self, operation: Operation) -> Chain:
        self.operations.append(operation)
        self.shape = operation.output
        return self
