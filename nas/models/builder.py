"""One builder for every kind of layer: each operation of a plan becomes a module."""

from collections import OrderedDict
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from search_spaces.plan import BlockPlan, Chain, Operation, Plan


class WiredBlock(nn.Module):
    """Layers that each read a concatenation of earlier nodes."""

    def __init__(self, plan: BlockPlan, dropout: float) -> None:
        super().__init__()
        self.sources = plan.sources
        self.entry = _sequence(plan.entry, dropout)
        self.layers = nn.ModuleList(_sequence(chain, dropout) for chain in plan.layers)
        self.transition = _sequence(plan.transition, dropout)
        last_readers = {source: reader for reader, sources in enumerate(self.sources) for source in sources}
        self._spent = [
            [source for source in sources if last_readers[source] == reader]
            for reader, sources in enumerate(self.sources)
        ]

    def forward(self, features: Tensor) -> Tensor:
        nodes = {0: self.entry(features)}
        for index, reader in enumerate((*self.layers, self.transition)):
            parts = [nodes[source] for source in self.sources[index]]
            # A sparse wiring saves memory at inference only if nodes go once nothing more reads them.
            for source in self._spent[index]:
                del nodes[source]
            nodes[index + 1] = features = reader(concatenate(parts))
        return features


def concatenate(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]


def build_network(plan: Plan, dropout: float = 0) -> nn.Sequential:
    blocks = {f"block{number}": WiredBlock(block, dropout) for number, block in enumerate(plan.blocks, 1)}
    return nn.Sequential(OrderedDict(stem=_sequence(plan.stem, 0), **blocks, head=_sequence(plan.head, 0)))


def weighted_operations(plan: Plan) -> Iterator[tuple[str, Operation]]:
    """Each convolution and linear layer, with its module's path in the built network."""
    chains = {"stem": plan.stem}
    for number, block in enumerate(plan.blocks, 1):
        chains |= {f"block{number}.layers.{index}": chain for index, chain in enumerate(block.layers)}
        chains[f"block{number}.transition"] = block.transition
    for path, chain in (chains | {"head": plan.head}).items():
        yield from ((f"{path}.{op.name}", op) for op in chain.operations if op.kind in ("conv", "linear"))


def _sequence(chain: Chain, dropout: float) -> nn.Sequential:
    wanted = (operation for operation in chain.operations if dropout or operation.kind != "dropout")
    return nn.Sequential(OrderedDict((operation.name, _module(operation, dropout)) for operation in wanted))


def _module(operation: Operation, dropout: float) -> nn.Module:
    read, written = operation.input.channels, operation.output.channels
    window = operation.kernel, operation.stride, operation.padding
    match operation.kind:
        case "conv":
            return nn.Conv2d(read, written, *window, bias=operation.bias)
        case "linear":
            return nn.Linear(read, written)
        case "norm":
            return nn.BatchNorm2d(read)
        case "relu":
            return nn.ReLU(inplace=True)
        case "dropout":
            return nn.Dropout(dropout)
        case "avg_pool":
            return nn.AvgPool2d(*window)
        case "max_pool":
            return nn.MaxPool2d(*window)
        case "global_pool":
            return nn.AdaptiveAvgPool2d(1)
        case "flatten":
            return nn.Flatten()
