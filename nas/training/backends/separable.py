"""A second way to run separable layers, for training on a CPU in float32: each as one function."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from nas.training.backends.separable_function import Parts, run_separable
from search_spaces.chains import Chain
from search_spaces.plan import Plan

_FUSED = (*Parts._fields, "relu")
_SAVED_ON_VALUE, _SAVED_ON_MAC, _LOST_ON_CALLS = 0.75, 0.005, 600_000
"""In nanoseconds, from timings on an AVX2 core."""


def use_fused_separable(network: nn.Module, plan: Plan, batch: int) -> list[int]:
    """Replace the layers that should gain by it, and give their blocks' numbers. Results differ by rounding alone."""
    numbers = []
    for number, block in enumerate(plan.blocks, 1):
        paths = [f"block{number}.{path}" for path, chain in block.chains.items() if _should_gain(chain, batch)]
        for path in paths:
            network.set_submodule(path, FusedSeparable(network.get_submodule(path)))
        if paths:
            numbers.append(number)
    return numbers


class FusedSeparable(nn.Sequential):
    """Has the modules of the layer that it stands in for, under the same names."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__(modules := OrderedDict(layer.named_children()))
        start, chain = list(modules).index(_FUSED[0]), list(modules.values())
        fused = partial(run_separable, Parts._make(modules[name] for name in Parts._fields))
        self._stages: list[Callable[[Tensor], Tensor]] = [*chain[:start], fused, *chain[start + len(_FUSED) :]]

    def forward(self, features: Tensor) -> Tensor:
        """Without gradients it runs plainly: in scoring, and when BatchNorm's statistics are taken afresh."""
        for stage in self._stages if self.training and torch.is_grad_enabled() else self:
            features = stage(features)
        return features


def _should_gain(chain: Chain, batch: int) -> bool:
    """The function makes fewer passes over the features, but many more calls, and those rule a small layer's time."""
    operations = {operation.name: operation for operation in chain.operations}
    if not operations.keys() >= set(_FUSED):
        return False
    read, written = operations["conv"].input, operations["conv"].output
    saved = _SAVED_ON_VALUE * (read.values + written.values) + _SAVED_ON_MAC * read.channels * written.values
    return batch * saved > _LOST_ON_CALLS
