"""A recipe's optimisers and rate schedule."""

import torch
from torch import Tensor, nn

from nas.training.muon import Muon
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
        rate, adam_rate = self._rates
        parameters = list(model.parameters())
        fused = device.type != "meta"
        capturable = device.type == "cuda"
        self.parts: list[torch.optim.Optimizer]
        if recipe.optimiser == "muon":
            convolutions = [parameter for parameter in parameters if parameter.ndim == 4]
            others = [parameter for parameter in parameters if parameter.ndim != 4]
            self.parts = [
                Muon(convolutions, lr=rate, momentum=recipe.momentum, weight_decay=recipe.weight_decay),
                torch.optim.Adam(others, adam_rate, betas=(0.9, 0.99), fused=fused, capturable=capturable),
            ]
        elif recipe.optimiser == "adam":
            self.parts = [torch.optim.Adam(parameters, rate, fused=fused, capturable=capturable)]
        else:
            self.parts = [
                torch.optim.SGD(
                    parameters,
                    rate,
                    recipe.momentum,
                    weight_decay=recipe.weight_decay,
                    nesterov=True,
                    fused=fused,
                )
            ]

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
