"""The kinds of layer and of join. Plans, costs, modules and initial weights all follow from these descriptions."""

from typing import Literal, NamedTuple

LayerKind = Literal["conv-relu", "bn-relu-conv", "conv-bn-relu", "separable", "preact-basic", "preact-bottleneck"]
Join = Literal["concat", "add", "gate"]


class Convolution(NamedTuple):
    prefix: str = ""
    kernel: int = 3
    narrowing: int = 1
    """It writes the layer's width over this."""
    is_depthwise: bool = False
    """It keeps the channels that it reads, and has no activation."""


class Layer(NamedTuple):
    parts: tuple[Literal["conv", "norm", "relu"], ...]
    """What goes with each of its convolutions, in order."""
    convolutions: tuple[Convolution, ...] = (Convolution(),)

    @property
    def has_norm(self) -> bool:
        return "norm" in self.parts

    @property
    def is_preactivated(self) -> bool:
        return self.parts[-1] == "conv"


LAYERS: dict[LayerKind, Layer] = {
    "conv-relu": Layer(("conv", "relu")),
    "bn-relu-conv": Layer(("norm", "relu", "conv")),
    "conv-bn-relu": Layer(("conv", "norm", "relu")),
    "separable": Layer(("conv", "norm", "relu"), (Convolution("depthwise_", is_depthwise=True), Convolution(kernel=1))),
    "preact-basic": Layer(("norm", "relu", "conv"), (Convolution("first_"), Convolution())),
    "preact-bottleneck": Layer(
        ("norm", "relu", "conv"), (Convolution("first_", 1, 4), Convolution("second_", 3, 4), Convolution(kernel=1))
    ),
}
