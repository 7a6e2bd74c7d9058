"""A block as a list of steps: its layers, and the joins and projections between them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from search_spaces.architecture import Block
from search_spaces.chains import Chain
from search_spaces.layers import Convolution, Join, Layer
from search_spaces.shapes import Shape
from search_spaces.wiring import Wiring


class Step(NamedTuple):
    """Value 0 is the block's input, and value n is what step n gives."""

    kind: Literal["chain"] | Join
    inputs: tuple[int, ...]
    """A gate gets what has been joined so far, the next source, and how much of that to let through."""
    shape: Shape
    path: str = ""
    """A chain's, among the block's modules."""


@dataclass(frozen=True, eq=False)
class BlockPlan:
    layer: Layer
    join: Join
    sources: Wiring
    chains: dict[str, Chain]
    """By path: entry, layers.N and transition, and any projections.NODE and gates.NODE."""
    steps: tuple[Step, ...]

    @property
    def layers(self) -> list[Chain]:
        return [self.chains[f"layers.{index}"] for index in range(len(self.sources) - 1)]

    @property
    def output(self) -> Shape:
        return self.steps[-1].shape

    @cached_property
    def last_uses(self) -> dict[int, int]:
        """For each value, the number of the last step that reads it."""
        return {value: number for number, step in enumerate(self.steps, 1) for value in step.inputs}


@lru_cache(maxsize=1024)  # A sampler screens many candidates that share most of their blocks.
def plan_block(block: Block, layer: Layer, shape: Shape) -> BlockPlan:
    planner = _Planner(block, layer, shape)
    return BlockPlan(layer, block.join, block.sources, planner.chains, tuple(planner.steps))


class _Planner:
    def __init__(self, block: Block, layer: Layer, shape: Shape) -> None:
        self._block, self._layer = block, layer
        self.chains, self.steps = dict[str, Chain](), list[Step]()
        self._projected, self._partial = dict[int, int](), dict[tuple[int, ...], int]()
        self._layer_inputs = dict[int, int]()
        is_resized = block.stride > 1 or (block.join != "concat" and shape.channels != block.widths[-1])
        # As in a pre-activation ResNet, the first layer and the projection then share one activation.
        self._shares_activation = layer.is_preactivated and is_resized and any(0 in own for own in block.sources[1:])
        entry = Chain(shape)
        if self._shares_activation or not layer.has_norm:
            entry.add("norm", "norm")
        self._nodes = [self._chain("entry", entry.add("relu", "relu") if self._shares_activation else entry, 0)]
        for node, width in enumerate(block.widths, 1):
            self._nodes.append(self._add_layer(node, width))
        self._add_transition()

    def _add_layer(self, node: int, width: int) -> int:
        layer, stride = self._layer, self._block.stride if node == 1 else 1
        self._layer_inputs[node], chain = self._read(self._block.sources[node - 1], node == 1)
        narrow = [(Convolution("bottleneck_", 1), self._block.bottleneck * width)] * bool(self._block.bottleneck)
        for place, (convolution, channels) in enumerate([*narrow, *((each, width) for each in layer.convolutions)]):
            own, stride = (stride, 1) if convolution.kernel > 1 else (1, stride)
            chain.unit(
                layer, convolution, channels, own, is_activated=self._shares_activation and node == 1 and not place
            )
        return self._chain(f"layers.{node - 1}", chain, self._layer_inputs[node])

    def _add_transition(self) -> None:
        joined, chain = self._read(self._block.sources[-1], False)
        if self._block.transition:
            chain.unit(self._layer, Convolution(kernel=1), self._block.transition)
            if not self._layer.has_norm:
                chain.add("norm", "norm")
        if self._block.transition or self._block.pool:
            chain.pool("avg_pool", 2)
        self._chain("transition", chain, joined)

    def _read(self, sources: tuple[int, ...], is_first: bool) -> tuple[int, Chain]:
        """What a reader gets, and its chain, still empty."""
        if self._block.join != "concat":
            is_alone = len(sources) == 1 and (is_first or sources[0] or self._block.stride == 1)
            value = self._nodes[sources[0]] if is_alone else self._fold(sources)
            return value, Chain(self._shape(value))
        values = tuple(self._nodes[0] if is_first else self._fitted(source) for source in sources)
        segments = tuple((source, self._shape(value).channels) for source, value in zip(sources, values, strict=True))
        shape = self._shape(values[0])._replace(channels=sum(channels for _, channels in segments))
        return self._step(Step("concat", values, shape)) if values[1:] else values[0], Chain(shape, segments)

    def _fold(self, sources: tuple[int, ...]) -> int:
        """Readers that begin with the same sources share that part of the work."""
        if len(sources) == 1:
            return self._fitted(sources[0])
        if sources not in self._partial:
            inputs = self._fold(sources[:-1]), self._fitted(sources[-1])
            gates = (self._gate(sources[-1]),) if self._block.join == "gate" else ()
            self._partial[sources] = self._step(Step(self._block.join, inputs + gates, self._shape(inputs[0])))
        return self._partial[sources]

    def _fitted(self, node: int) -> int:
        """A node at the block's resolution, and unless it is concatenated, at the last layer's width."""
        value, stride = self._nodes[node], 1 if node else self._block.stride
        shape = self._shape(value)
        width = shape.channels if self._block.join == "concat" else self._block.widths[-1]
        if stride == 1 and shape.channels == width:
            return value
        if node not in self._projected:
            chain = Chain(shape).window("conv", "conv", width, 1, stride, False)
            if self._layer.has_norm and not self._layer.is_preactivated:
                chain.add("norm", "norm")
            self._projected[node] = self._chain(f"projections.{node}", chain, value)
        return self._projected[node]

    def _gate(self, node: int) -> int:
        path, read = f"gates.{node}", self._layer_inputs[node]
        if path not in self.chains:
            stride = self._block.stride if node == 1 else 1
            chain = Chain(self._shape(read)).window("conv", "conv", self._block.widths[-1], 1, stride, True)
            self._chain(path, chain.add("sigmoid", "sigmoid"), read)
        return next(number for number, step in enumerate(self.steps, 1) if step.path == path)

    def _chain(self, path: str, chain: Chain, value: int) -> int:
        self.chains[path] = chain
        return self._step(Step("chain", (value,), chain.shape, path))

    def _step(self, step: Step) -> int:
        self.steps.append(step)
        return len(self.steps)

    def _shape(self, value: int) -> Shape:
        return self.steps[value - 1].shape
