"""What a recipe can add to any wiring for the length of a training. None of it is in the saved model."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nas.models.builder import WiredBlock
from search_spaces.plan import Plan


def set_stochastic_depth(network: nn.Module, plan: Plan, last_rate: float) -> None:
    """Huang et al., 2016: the rate rises linearly with depth. A reader's only source is never dropped."""
    total, before = sum(len(block.layers) for block in plan.blocks), 0
    for number, block in enumerate(plan.blocks, 1):
        only = {sources[0] for sources in block.sources if len(sources) == 1}
        # Behind a shut gate a layer is skipped. Zeroed itself, it would still shrink what the gate carries past it.
        paths = {n: f"gates.{n}" if block.join == "gate" else f"layers.{n - 1}" for n in range(1, len(block.sources))}
        module = network.get_submodule(f"block{number}")
        assert isinstance(module, WiredBlock)
        module.drop_rates = {
            path: last_rate * (before + node) / total for node, path in paths.items() if node not in only and last_rate
        }
        before += len(block.layers)


class DeepSupervision(nn.Module):
    """Lee et al., 2015: a linear classifier on the averaged output of each block but the last."""

    def __init__(self, network: nn.Module, plan: Plan) -> None:
        super().__init__()
        classes = plan.head.shape.channels
        self.heads = nn.ModuleList(
            nn.utils.skip_init(nn.Linear, block.output.channels, classes) for block in plan.blocks[:-1]
        )
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        self._outputs = outputs = list[Tensor]()
        self._hooks = [
            network.get_submodule(f"block{number}").register_forward_hook(lambda _, __, output: outputs.append(output))
            for number in range(1, len(plan.blocks))
        ]

    def loss(self, labels: Tensor) -> Tensor:
        """The mean over the classifiers, for the last forward pass."""
        pooled = [functional.layer_norm(each.float().mean((2, 3)), each.shape[1:2]) for each in self._outputs]
        self._outputs.clear()
        losses = [functional.cross_entropy(head(each), labels) for head, each in zip(self.heads, pooled, strict=True)]
        return torch.stack(losses).mean()

    def detach_from_network(self) -> None:
        for hook in self._hooks:
            hook.remove()
