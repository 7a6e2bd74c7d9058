"""Blocks and networks that the Triton kernels cover."""

from random import Random

import pytest
import torch

from nas.models.builder import WiredBlock
from nas.models.classifier import move_to
from nas.training.backends.gpu_checks import mean_pools_work, triton_blocks_work
from search_spaces.architecture import Architecture, Block, Stem
from search_spaces.block_plan import plan_block
from search_spaces.layers import LAYERS
from search_spaces.space import load_space

CPU = torch.device("cpu")
SPACES = ["connectivity", "connectivity-53", "connectivity-fixed"]
TWO_BLOCKS = Architecture(
    stem=Stem(channels=24, kernel=4, stride=4),
    blocks=(Block(sources=((0,), (0, 1), (1, 2)), transition=16), Block(sources=((0,), (0, 1)), transition=16)),
)


@pytest.fixture(autouse=True)
def fresh_checks():
    """A process remembers which paths passed their check."""
    triton_blocks_work.cache_clear()
    mean_pools_work.cache_clear()
    yield
    triton_blocks_work.cache_clear()
    mean_pools_work.cache_clear()


def drawn_architectures(space, count):
    loaded, random = load_space(space), Random(0)
    return [loaded.build(loaded.draw(random)) for _ in range(count)]


def random_wiring(layers, seed):
    random = Random(seed)
    sources = [{node for node in range(reader) if random.random() < 0.4} for reader in range(1, layers + 2)]
    for node in range(layers + 1):
        random.choice(sources[node:]).add(node)
    return tuple(tuple(sorted(own or {random.randrange(reader)})) for reader, own in enumerate(sources, 1))


def block_of(wiring, shape, transition=None):
    torch.manual_seed(0)
    block = WiredBlock(plan_block(Block(sources=wiring, transition=transition), LAYERS["conv-relu"], shape), 0)
    move_to(block, CPU)
    return block


@torch.no_grad()
def whole_number_block(wiring, shape):
    """On whole numbers, its activations and gradients stay small enough to be exact in bfloat16."""
    block = block_of(wiring, shape)
    block.entry = torch.nn.Sequential()
    for layer in block.layers:
        weight, bias = layer.conv.weight, layer.conv.bias
        weight.copy_(whole_numbers(*weight.shape) * (torch.rand(weight.shape) < 5 / weight[0].numel()))
        bias.copy_(whole_numbers(len(bias)))
    return block


def whole_numbers(*size):
    return torch.randint(-1, 2, size).float()


def results_of(module, features, upstream):
    """The output and all gradients."""
    output = module(features := features.detach().requires_grad_())
    return output.detach(), *torch.autograd.grad(output, [features, *module.parameters()], upstream)
