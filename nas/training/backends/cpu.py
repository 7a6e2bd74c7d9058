"""Which faster paths a network takes when it trains on a CPU in float32."""

import torch
from torch import nn

from nas.training.backends.naming import name_path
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
    return tuple(name_path(path, numbers) for path, numbers in taken.items() if numbers)
