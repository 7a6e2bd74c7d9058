"""Which parts of a network train in a faster way on a GPU. Triton is imported only once a block can use it."""

import torch
from torch import nn

from nas.models.builder import WiredBlock
from nas.system.devices import has_native_bfloat16
from nas.training.backends.gpu_checks import mean_pools_work, triton_blocks_work
from nas.training.backends.links import has_links
from nas.training.backends.mean_pool import MeanPool
from nas.training.backends.naming import name_path
from nas.training.recipes import Recipe
from search_spaces.plan import Plan


def speed_up_on_gpu(network: nn.Module, plan: Plan | None, recipe: Recipe, device: torch.device) -> tuple[str, ...]:
    """Swap in the fast paths that apply and that pass their check, and name them. Hooks on a block would be lost."""
    if plan is None or device.type != "cuda":
        return ()
    dtype, paths = torch.bfloat16 if has_native_bfloat16(device) else torch.float32, list[str]()
    if dtype == torch.bfloat16 and not recipe.draws_at_random:
        paths += use_triton(network, plan, device, dtype)
    return *paths, *use_mean_pools(network, device, dtype)


def use_triton(network: nn.Module, plan: Plan, device: torch.device, dtype: torch.dtype) -> tuple[str, ...]:
    sizes = {number: block.steps[0].shape[1:] for number, block in enumerate(plan.blocks, 1) if has_links(block)}
    if not sizes or not all(triton_blocks_work(device, dtype, *size) for size in sizes.values()):
        return ()
    from nas.training.backends.triton_block import TritonBlock

    for number in sizes:
        block = network.get_submodule(f"block{number}")
        assert isinstance(block, WiredBlock)
        network.set_submodule(f"block{number}", TritonBlock(block, dtype))
    return (name_path("triton", list(sizes)),)


def use_mean_pools(network: nn.Module, device: torch.device, dtype: torch.dtype) -> tuple[str, ...]:
    """A plan's average pools are all 2×2."""
    paths = [path for path, module in network.named_modules() if isinstance(module, nn.AvgPool2d)]
    if not paths or not mean_pools_work(device, dtype):
        return ()
    for path in paths:
        network.set_submodule(path, MeanPool())
    return ("mean pools",)
