"""A second way to run a block, for training on a CPU in float32: Winograd's F(4×4, 3×3) (Lavin and Gray, 2016).

On transformed tiles, a 3×3 convolution takes a quarter of the multiplications. In a narrow chain the transforms eat
that gain. In a wired block each node is transformed once for all its readers, and no layer needs a concatenation.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from nas.network.builder import WiredBlock, concatenate
from search_spaces.plan import BlockPlan, Plan

_TILE = 4
_PATCH = 6
"""The side of the input that a tile of outputs needs."""
_FROM_PATCH = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_FROM_KERNEL_ROW = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_FROM_KERNEL = torch.kron(_FROM_KERNEL_ROW, _FROM_KERNEL_ROW)
_TO_TILE = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
_MIN_GAIN = 1.2


def use_winograd(network: nn.Module, plan: Plan, batch: int) -> None:
    """Replace the blocks that should gain by it. Their results then differ by rounding alone."""
    for number, block_plan in enumerate(plan.blocks, 1):
        if _expected_gain(block_plan, batch) >= _MIN_GAIN:
            block = network.get_submodule(f"block{number}")
            assert isinstance(block, WiredBlock)
            network.set_submodule(f"block{number}", WinogradBlock(block))


class WinogradBlock(nn.Module):
    """Has the weights of the block that it stands in for, under the same names."""

    def __init__(self, block: WiredBlock) -> None:
        super().__init__()
        self.sources = block.sources
        self.entry, self.layers, self.transition = block.entry, block.layers, block.transition

    def forward(self, features: Tensor) -> Tensor:
        nodes, transformed = [self.entry(features)], dict[int, Tensor]()
        for layer, sources in zip(self.layers, self.sources, strict=False):
            transformed |= {source: _transform(nodes[source]) for source in sources if source not in transformed}
            convolution, *rest = layer.children()
            assert isinstance(convolution, nn.Conv2d)
            features = _convolve([transformed[source] for source in sources], convolution, nodes[0].shape[-1])
            for module in rest:
                features = module(features)
            nodes.append(features)
        output: Tensor = self.transition(concatenate([nodes[source] for source in self.sources[-1]]))
        return output


def _transform(node: Tensor) -> Tensor:
    """N×C×H×W features as 36 matrices, each with a row for every tile and a column for every channel."""
    images, channels, size, _ = node.shape
    along_line = _line_transform(size)
    rows = along_line @ node.permute(0, 2, 3, 1).reshape(images, size, -1)
    # From image, patch row, tile row, x, channel to patch row, x, and the rest.
    columns = rows.view(images, _PATCH, -1, size, channels).permute(1, 3, 0, 2, 4).reshape(_PATCH, size, -1)
    return (along_line @ columns).view(_PATCH**2, -1, channels)


@cache
def _line_transform(size: int) -> Tensor:
    """Pads a line of pixels, cuts it into overlapping patches and transforms them, all in one product."""
    padded = functional.pad(torch.eye(size), (0, 0, 1, 1 + -size % _TILE))
    return torch.einsum("ik,tpk->itp", _FROM_PATCH, padded.unfold(0, _PATCH, _TILE)).flatten(0, 1)


def _convolve(sources: list[Tensor], convolution: nn.Conv2d, size: int) -> Tensor:
    filters, tiles = convolution.out_channels, math.ceil(size / _TILE)
    kernels = convolution.weight.permute(2, 3, 1, 0).flatten(0, 1).split([part.shape[-1] for part in sources], dim=1)
    weights = [(_FROM_KERNEL @ kernel.flatten(1)).view(_PATCH**2, -1, filters) for kernel in kernels]
    product = sources[0] @ weights[0]
    for source, weight in zip(sources[1:], weights[1:], strict=True):
        product.baddbmm_(source, weight)
    rows = (_TO_TILE @ product.view(_PATCH, -1)).view(_TILE, _PATCH, -1)
    tiled = (_TO_TILE @ rows).view(_TILE, _TILE, tiles, -1, tiles, filters)
    # From y in the tile, x in the tile, tile column, image, tile row, filter to image, y, x, filter.
    pixels = tiled.permute(3, 4, 0, 2, 1, 5).reshape(-1, tiles * _TILE, tiles * _TILE, filters)
    features: Tensor = pixels[:, :size, :size].permute(0, 3, 1, 2)
    return features if convolution.bias is None else features + convolution.bias.view(-1, 1, 1)


def _expected_gain(block: BlockPlan, batch: int) -> float:
    """Zero where readers cannot share a transform.

    Costs are in the time of a plain convolution's multiply-add, with factors fitted to timings on an AVX2 core.
    """
    convolutions = [chain.operations[0] for chain in block.layers]
    if any(each.kind != "conv" or each.kernel != 3 for each in convolutions):
        return 0
    size = block.entry.shape.size
    pixels, covered = batch * size**2, batch * (size + -size % _TILE) ** 2
    pairs = sum(each.input.channels * each.output.channels for each in convolutions)
    links = [segment for each in convolutions for segment in each.segments]
    read, written = sum(dict(links).values()), sum(each.output.channels for each in convolutions)
    products, transforms = 2.9 * pairs * covered, ((50 + 3.5 * size) * read + 60 * written) * covered
    kernels, calls = 1400 * pairs, 1e6 * len(links)
    return 9 * pairs * pixels / (products + transforms + kernels + calls)
