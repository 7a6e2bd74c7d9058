"""The kinds of layer. Plans, costs, modules and initial weights all follow from these descriptions."""

from typing import Literal, NamedTuple

LayerKind = Literal["conv-relu", "bn-relu-conv", "conv-bn-relu"]


class Layer(NamedTuple):
    parts: tuple[Literal["conv", "norm", "relu"], ...]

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
}
