"""An architecture's operations and shapes, worked out once for the cost count and the network builder."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from search_spaces.architecture import Architecture, Block, HeadKind, Stem
from search_spaces.errors import InputError
from search_spaces.layers import LAYERS, Layer
from search_spaces.shapes import CIFAR_SHAPE, Shape
from search_spaces.wiring import Wiring

HIDDEN_FEATURES = 512
MAX_IMAGE_SIZE = 1024
MAX_CLASSES = 100_000

Kind = Literal["conv", "linear", "norm", "relu", "dropout", "avg_pool", "max_pool", "global_pool", "flatten"]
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

    @property
    def padding(self) -> int:
        return (self.kernel - 1) // 2 if self.kernel > self.stride else 0


class Chain:
    """Operations that follow one another. Each method appends one, fed by the last."""

    def __init__(self, shape: Shape, segments: Segments = ()) -> None:
        self.shape = shape
        self.operations: list[Operation] = []
        self._segments = segments

    def add(self, name: str, kind: Kind, output: Shape | None = None) -> "Chain":
        return self._append(Operation(name, kind, self.shape, output or self.shape))

    def window(self, name: str, kind: Kind, channels: int, kernel: int, stride: int, bias: bool) -> "Chain":
        operation = Operation(name, kind, self.shape, self.shape, kernel, stride, bias, self._segments)
        height, width = ((side + 2 * operation.padding - kernel) // stride + 1 for side in self.shape[1:])
        self._segments = ()
        return self._append(operation._replace(output=Shape(channels, height, width)))

    def pool(self, kind: Kind, kernel: int) -> "Chain":
        return self.window("pool", kind, self.shape.channels, kernel, 2, False)

    def linear(self, name: str, features: int) -> "Chain":
        return self.window(name, "linear", features, 1, 1, True)

    def unit(self, layer: Layer, channels: int, kernel: int, prefix: str = "") -> "Chain":
        """A convolution with the normalisation and activation that its kind of layer has."""
        for part in layer.parts:
            if part == "conv":
                self.window(prefix + part, "conv", channels, kernel, 1, not layer.has_norm)
            else:
                self.add(prefix + part, part)
        return self.add(prefix + "dropout", "dropout")

    def _append(self, operation: Operation) -> "Chain":
        self.operations.append(operation)
        self.shape = operation.output
        return self


@dataclass(frozen=True, eq=False)
class BlockPlan:
    entry: Chain
    layers: tuple[Chain, ...]
    sources: Wiring
    transition: Chain
    concatenations: tuple[Shape, ...]

    @property
    def chains(self) -> tuple[Chain, ...]:
        return (self.entry, *self.layers, self.transition)


@dataclass(frozen=True)
class Plan:
    architecture: Architecture
    stem: Chain
    blocks: tuple[BlockPlan, ...]
    head: Chain


def plan_network(architecture: Architecture, num_classes: int = 10, image: Shape = CIFAR_SHAPE) -> Plan:
    if not all(1 <= side <= MAX_IMAGE_SIZE for side in image[1:]):
        raise InputError(f"The image size must be 1 to {MAX_IMAGE_SIZE}, not {image.label}.")
    if not 1 <= num_classes <= MAX_CLASSES:
        raise InputError(f"The number of classes must be 1 to {MAX_CLASSES:,}, not {num_classes:,}.")
    layer = LAYERS[architecture.layer]
    stem = _plan_stem(architecture.stem, layer, image)
    shape, blocks = stem.shape, []
    for block in architecture.blocks:
        blocks.append(_plan_block(block, layer, shape))
        shape = blocks[-1].transition.shape
    if min(*stem.shape, *shape) < 1:
        raise InputError(
            f"Images of {image.label} are too small for {architecture.name or 'this network'}: "
            "its strides and pools leave no pixel. Raise --image-size, or use fewer blocks."
        )
    return Plan(architecture, stem, tuple(blocks), _plan_head(architecture.head, layer, shape, num_classes))


def _plan_stem(stem: Stem, layer: Layer, image: Shape) -> Chain:
    chain = Chain(image).window("conv", "conv", stem.channels, stem.kernel, stem.stride, False)
    if (layer.has_norm and not layer.is_preactivated) or stem.pool:
        chain.add("norm", "norm")
    if not layer.is_preactivated or stem.pool:
        chain.add("relu", "relu")
    return chain.pool("max_pool", 3) if stem.pool else chain


@lru_cache(maxsize=1024)  # A sampler screens many candidates that share most of their blocks.
def _plan_block(block: Block, layer: Layer, shape: Shape) -> BlockPlan:
    channels = (shape.channels, *block.widths)
    readers = []
    for sources in block.sources:
        segments = tuple((source, channels[source]) for source in sources)
        readers.append(Chain(shape._replace(channels=sum(channels[source] for source in sources)), segments))
    joined = tuple(chain.shape for chain, sources in zip(readers, block.sources, strict=True) if sources[1:])
    *layers, transition = readers

    entry = Chain(shape) if layer.has_norm else Chain(shape).add("norm", "norm")
    for chain, width in zip(layers, block.widths, strict=True):
        if block.bottleneck:
            chain.unit(layer, block.bottleneck * width, 1, "bottleneck_")
        chain.unit(layer, width, 3)
    if block.transition:
        transition.unit(layer, block.transition, 1)
        if not layer.has_norm:
            transition.add("norm", "norm")
        transition.pool("avg_pool", 2)
    return BlockPlan(entry, tuple(layers), block.sources, transition, joined)


def _plan_head(head: HeadKind, layer: Layer, shape: Shape, num_classes: int) -> Chain:
    chain = Chain(shape).add("norm", "norm")
    if layer.is_preactivated:
        chain.add("relu", "relu")
    if head == "pool":
        chain.add("pool", "global_pool", Shape(shape.channels, 1, 1))
    chain.add("flatten", "flatten", Shape(chain.shape.values, 1, 1))
    if head == "flatten":
        chain.linear("hidden", HIDDEN_FEATURES)
    return chain.linear("output", num_classes)
