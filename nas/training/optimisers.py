"""A recipe's optimisers and rate schedule."""

from functools import partial

import torch
from torch import Tensor, nn

from nas.training.muon import Muon, quickest_product
from nas.training.recipes import Recipe


def rate_factor(recipe: Recipe, step: int, steps: int) -> float:
    done = step / steps
    if recipe.drops:
        return recipe.drop_factor ** sum(done >= drop for drop in recipe.drops)
    return min(1, (step + 1) / max(1, recipe.warmup * steps), 1 - done)


class Optimisers:
    """Rates are tensors on the device, so that a captured step follows the schedule."""

    def __init__(self, model: nn.Module, recipe: Recipe, device: torch.device) -> None:
        self._peak_rates = torch.tensor([recipe.rate, recipe.adam_rate], device=device)
        self._rates = self._peak_rates.clone()
        self.parts = _optimisers([each for each in model.parameters() if each.requires_grad], recipe, device)
        is_reduced = recipe.optimiser == "muon" and quickest_product(device) is not torch.matmul
        self.fast_paths = ("TF32 in Muon",) * is_reduced
        for part, rate in zip(self.parts, self._rates, strict=False):
            for group in part.param_groups:
                group["lr"] = rate

    def scale_rates(self, factor: float) -> None:
        torch.mul(self._peak_rates, factor, out=self._rates)

    def step(self) -> None:
        for part in self.parts:
            part.step()

    def state(self) -> dict[str, Tensor]:
        """The live tensors. They all exist after one step."""
        return {
            f"optimiser{number}.{index}.{name}": tensor
            for number, part in enumerate(self.parts)
            for index, state in part.state_dict()["state"].items()
            for name, tensor in state.items()
        }


def _optimisers(parameters: list[nn.Parameter], recipe: Recipe, device: torch.device) -> list[torch.optim.Optimizer]:
    adam = partial(torch.optim.Adam, fused=True, capturable=device.type == "cuda")
    momentum, decay = recipe.momentum, recipe.weight_decay
    match recipe.optimiser:
        case "muon":
            convolutions = [parameter for parameter in parameters if parameter.ndim == 4]
            others = [parameter for parameter in parameters if parameter.ndim != 4]
            return [
                Muon(convolutions, momentum=momentum, weight_decay=decay, product=quickest_product(device)),
                adam([{"params": others}], betas=(0.9, 0.99)),
            ]
        case "adam":
            return [adam(parameters)]
        case "sgd":
            return [torch.optim.SGD(parameters, momentum=momentum, weight_decay=decay, nesterov=True, fused=True)]
