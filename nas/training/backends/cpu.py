"""Which faster paths a network takes when it trains on a CPU in float32."""

from itertools import groupby

import torch
from torch import nn

from nas.training.backends.separable import use_fused_separable
from nas.training.backends.winograd import use_winograd
from nas.training.recipes import Recipe
from search_spaces.plan import Plan


def speed_up_on_cpu(network: nn.Module, plan: Plan, recipe: Recipe) -> tuple[str, ...]:
    """Swap in the paths that should gain, and name them, as in "winograd blocks 1-3".

    Call it once the weights are initialised and stochastic depth is set. It chooses by rule, never by timing, so the
    same seed gives the same weights.
    """
    taken = {}
    if not recipe.stochastic_depth:  # A Winograd block drops no layers.
        taken["winograd"] = use_winograd(network, plan, recipe.batch)
    if torch.backends.mkldnn.is_available():
        taken["fused separable"] = use_fused_separable(network, plan, recipe.batch)
    return tuple(f"{path} {_name_blocks(numbers)}" for path, numbers in taken.items() if numbers)


def _name_blocks(numbers: list[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"blocks {spans}" if numbers[1:] else f"block {spans}"
