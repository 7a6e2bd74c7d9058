"""Each fast path against the plain one, on the device that is to run it.

A path's compiled code is the same for every network, so one small example checks it for the whole process.
"""

import math
import warnings
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from nas.models.builder import WiredBlock
from nas.models.classifier import move_to
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.training.backends.links import CHUNK
from nas.training.backends.mean_pool import MeanPool
from search_spaces.architecture import Block
from search_spaces.block_plan import plan_block
from search_spaces.layers import LAYERS
from search_spaces.shapes import Shape

# It has a padded chunk, chunks with 0 to 4 links, and layers that the transition does and does not read.
_EXAMPLE, _CHANNELS = Block(sources=((0,), (1,), (0, 1, 2), (1, 3)), growth=CHUNK), CHUNK + 8
_MIN_PIXELS, _MIN_BATCH = 1100, 2  # Several programs of each kernel, and a border between images.
_NONZERO_WEIGHTS = 1 / 32
_TOLERANCE = 0.01
"""Of a tensor's norm. Rounding to bfloat16 moves it by 0.4% at most."""


@cache
def triton_blocks_work(device: torch.device, dtype: torch.dtype, height: int, width: int) -> bool:
    """This also compiles and loads the kernels for that size, which must not happen while a graph is captured."""

    def agree() -> bool:
        from nas.training.backends.triton_block import TritonBlock

        shape = Shape(_CHANNELS, height, width)
        plain = _example_block(shape, device)
        return _agree(TritonBlock(plain, dtype), plain, shape, device, dtype)

    return _passes("Triton's kernels", agree)


@cache
def mean_pools_work(device: torch.device, dtype: torch.dtype) -> bool:
    return _passes("Mean pools", lambda: _agree(MeanPool(), nn.AvgPool2d(2), Shape(_CHANNELS, 5, 8), device, dtype))


def _passes(path: str, agree: Callable[[], bool]) -> bool:
    try:
        with out_of_memory_as_training_error():
            if agree():
                return True
        reason = "their results differ from the plain ones"
    except TrainingError as error:  # No verdict on the path, whichever library ran out of memory.
        raise torch.OutOfMemoryError(str(error.__cause__)) from None
    except Exception as error:  # Triton's import, its compilers, its cache and the driver each fail in their own way.
        reason = f"{type(error).__name__}: " + str(error).strip().partition("\n")[0]
    warnings.warn(f"{path} are not used, so training is slower ({reason}).", stacklevel=1)
    return False


@torch.no_grad()
def _example_block(shape: Shape, device: torch.device) -> WiredBlock:
    """Rounding can tip a ReLU, which changes gradients by more than many a fault does.

    So weights are even and biases odd: on whole numbers no sum is then near zero. With few weights, sums stay exact.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        block = WiredBlock(plan_block(_EXAMPLE, LAYERS["conv-relu"], shape), 0)
        block.entry = nn.Sequential()
        for name, parameter in block.named_parameters():
            signs = 2 * torch.randint_like(parameter, 2) - 1
            parameter.copy_(signs if "bias" in name else 2 * signs * (torch.rand_like(signs) < _NONZERO_WEIGHTS))
    move_to(block, device)
    return block


@torch.enable_grad()
def _agree(fast: nn.Module, plain: nn.Module, shape: Shape, device: torch.device, dtype: torch.dtype) -> bool:
    """In their outputs and all gradients, with `fast` in `dtype` and `plain` in float32."""
    batch = max(_MIN_BATCH, math.ceil(_MIN_PIXELS / shape.pixels))

    def results(module: nn.Module, precision: torch.dtype) -> tuple[Tensor, ...]:
        generator = torch.Generator(device).manual_seed(0)

        def whole_numbers(*size: int) -> Tensor:
            drawn = torch.randint(-1, 2, size, generator=generator, device=device)
            return drawn.to(precision, memory_format=torch.channels_last)

        output = module(features := whole_numbers(batch, *shape).requires_grad_())
        gradients = torch.autograd.grad(output, [features, *module.parameters()], whole_numbers(*output.shape))
        return output.detach(), *gradients

    pairs = zip(results(fast, dtype), results(plain, torch.float32), strict=True)
    return all((ours - expected).norm() <= _TOLERANCE * expected.norm() for ours, expected in pairs)
