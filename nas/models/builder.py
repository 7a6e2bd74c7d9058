"""One builder for every kind of layer and join: each operation of a plan becomes a module."""

from collections import OrderedDict
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from search_spaces.block_plan import BlockPlan
from search_spaces.chains import Chain, Operation
from search_spaces.plan import Plan


class WiredBlock(nn.Module):
    """Layers that each read a join of earlier nodes."""

    def __init__(self, plan: BlockPlan, dropout: float) -> None:
        super().__init__()
        self.sources, self._steps, self._last_uses = plan.sources, plan.steps, plan.last_uses
        self.entry = _sequence(plan.chains["entry"], dropout)
        self.layers = nn.ModuleList(_sequence(chain, dropout) for chain in plan.layers)
        self.transition = _sequence(plan.chains["transition"], dropout)
        for path, chain in plan.chains.items():
            group, _, node = path.partition(".")
            if group in ("projections", "gates"):
                if not hasattr(self, group):
                    self.add_module(group, nn.ModuleDict())
                self.get_submodule(group).add_module(node, _sequence(chain, dropout))
        self.drop_rates: dict[str, float] = {}
        """Stochastic depth: by a chain's path, how often it gives an image nothing in training."""

    def forward(self, features: Tensor) -> Tensor:
        values = {0: features}
        for number, step in enumerate(self._steps, 1):
            inputs = [values[value] for value in step.inputs]
            # A sparse wiring saves memory at inference only if values go once nothing more reads them.
            values = {value: tensor for value, tensor in values.items() if self._last_uses[value] > number}
            match step.kind:
                case "chain":
                    features = self.get_submodule(step.path)(*inputs)
                case "concat":
                    features = concatenate(inputs)
                case "add":
                    features = inputs[0] + inputs[1]
                case "gate":
                    features = inputs[0] + inputs[2] * (inputs[1] - inputs[0])
            if self.training and (rate := self.drop_rates.get(step.path)):
                features = features * functional.dropout(features.new_ones(len(features), 1, 1, 1), rate)
            values[number] = features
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
        chains |= {f"block{number}.{path}": chain for path, chain in block.chains.items()}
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
            return nn.Conv2d(read, written, *window, groups=operation.groups, bias=operation.bias)
        case "linear":
            return nn.Linear(read, written)
        case "norm":
            return nn.BatchNorm2d(read)
        case "relu":
            return nn.ReLU(inplace=True)
        case "sigmoid":
            return nn.Sigmoid()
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
