"""Muon (Jordan et al., 2024) for convolutions, with its work batched across layers.

`torch.optim.Muon` takes matrices only, one at a time, and in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from nas.system.precision import tf32_product

Product = Callable[[Tensor, Tensor], Tensor]

_TF32_TOLERANCE = 0.02
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    """Steps along the nearest orthogonal matrix to each weight's Nesterov momentum."""

    def __init__(self, weights: Iterable[Tensor], *, momentum: float, weight_decay: float, product: Product) -> None:
        self._product = product
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[weight.shape].append(weight)
        super().__init__(
            [{"params": group} for group in by_shape.values()] or [{"params": []}],
            {"lr": torch.zeros(()), "momentum": momentum, "weight_decay": weight_decay},
        )
        for group in by_shape.values():
            self.state[group[0]]["momentum"] = torch.zeros_like(_stack_matrices(group))

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> None:  # type: ignore[override]
        rate, momentum = self.param_groups[0]["lr"], self.defaults["momentum"]
        if not (groups := [group["params"] for group in self.param_groups if group["params"]]):
            return
        directions = []
        for group in groups:
            gradients = _stack_matrices([torch.zeros_like(each) if each.grad is None else each.grad for each in group])
            average = self.state[group[0]]["momentum"].lerp_(gradients, 1 - momentum)
            directions.append(gradients.lerp_(average, momentum))

        weights: list[Tensor] = []
        updates: list[Tensor] = []
        for group, stack in zip(groups, orthogonalise(directions, -rate, self._product), strict=True):
            filters, channels, height, width = group[0].shape
            weights += group
            updates += stack.reshape(-1, filters, height, width, channels).permute(0, 1, 4, 2, 3).unbind()
        if decay := self.defaults["weight_decay"]:
            torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(weights, updates)


def orthogonalise(stacks: list[Tensor], scale: Tensor, product: Product = torch.matmul) -> list[Tensor]:
    """Bring the singular values of each matrix in each stack near `scale`, by Newton-Schulz iterations.

    The iterations run on the small Gram matrices, so layers of equal width share one batch whatever they read.
    Only the large products before and after them go through `product`: the iterations would amplify its rounding.
    """
    wide = [stack.mT if stack.shape[1] > stack.shape[2] else stack for stack in stacks]
    by_rows = defaultdict(list)
    for index, stack in enumerate(wide):
        by_rows[stack.shape[1]].append(index)
    results = list(stacks)
    for indices in by_rows.values():
        roots = _inverse_root(torch.cat([product(wide[index], wide[index].mT) for index in indices])) * scale
        for index, root in zip(indices, roots.split([len(wide[index]) for index in indices]), strict=True):
            stack = stacks[index]
            results[index] = product(root, stack) if wide[index] is stack else product(stack, root.mT)
    return results


@cache
def quickest_product(device: torch.device) -> Product:
    """TF32 on a card that has it, once it has given about the same directions there as float32."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (8, 0):
        return torch.matmul
    return tf32_product if agrees_with_float32(tf32_product, device) else torch.matmul


def agrees_with_float32(product: Product, device: torch.device) -> bool:
    stacks = [torch.randn(2, 32, 288, generator=torch.Generator().manual_seed(0)).to(device)]
    (plain,), (ours,) = (orthogonalise(stacks, stacks[0].new_ones(()), each) for each in (torch.matmul, product))
    return bool((ours - plain).norm() <= _TF32_TOLERANCE * plain.norm())


def _inverse_root(gram: Tensor) -> Tensor:
    linear, cubic, quintic = _QUINTIC
    # Scaling by the trace first keeps the squares inside the norm from underflowing.
    trace = gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-20
    bound = trace * (torch.linalg.matrix_norm(gram / trace, keepdim=True) + 1e-6)
    gram = gram / bound
    root = None
    for remaining in reversed(range(_ITERATIONS)):
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factor.diagonal(dim1=1, dim2=2).add_(linear)
        root = factor if root is None else factor @ root
        if remaining:
            gram = factor @ gram @ factor
    assert root is not None
    return torch.mul(root, bound.rsqrt())


def _stack_matrices(weights: list[Tensor]) -> Tensor:
    return torch.stack([weight.permute(0, 2, 3, 1) for weight in weights]).flatten(2)
