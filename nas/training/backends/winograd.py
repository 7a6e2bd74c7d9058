"""A second way to run a block, for training on a CPU in float32: Winograd's convolution.

On transformed tiles, a 3×3 convolution takes down to a sixth of the multiplications. In a wired block each node is
transformed once for all its readers, and no layer needs a concatenation.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function

from nas.models.builder import WiredBlock, concatenate
from nas.training.backends.winograd_tiling import TILES, Tiling, Transform, count_coefficients, tiling_of
from search_spaces.block_plan import BlockPlan
from search_spaces.plan import Plan

_MIN_GAIN = 1.1
_TO_INTERLEAVED, _TO_PLAIN = (2, 1, 3, 0), (3, 1, 0, 2)


def use_winograd(network: nn.Module, plan: Plan, batch: int) -> list[int]:
    """Replace the blocks that should gain by it, and give their numbers. Results differ by rounding alone."""
    numbers = []
    for number, block_plan in enumerate(plan.blocks, 1):
        gain, tile = max((_expected_gain(block_plan, tile, batch), tile) for tile in TILES)
        if gain >= _MIN_GAIN:
            block = network.get_submodule(f"block{number}")
            assert isinstance(block, WiredBlock)
            network.set_submodule(f"block{number}", WinogradBlock(block, tile))
            numbers.append(number)
    return numbers


class WinogradBlock(nn.Module):
    """Has the weights of the block that it stands in for, under the same names."""

    def __init__(self, block: WiredBlock, tile: int) -> None:
        super().__init__()
        self.sources, self.tile = block.sources, tile
        self.entry, self.layers, self.transition = block.entry, block.layers, block.transition

    def forward(self, features: Tensor) -> Tensor:
        """Normalisation, activation and 1×1 convolutions treat all pixels alike, so they run on interleaved ones."""
        tiling = tiling_of(*features.shape[2:], self.tile)
        nodes, tiles = [_Reorder.apply(_TO_INTERLEAVED, self.entry(features))], dict[int, Tensor]()
        for layer, sources in zip(self.layers, self.sources, strict=False):
            tiles |= {source: _ToTiles.apply(tiling.read, nodes[source]) for source in sources if source not in tiles}
            convolution, *rest = layer.children()
            assert isinstance(convolution, nn.Conv2d)
            features, *passed_on = _convolve(tiling, convolution, [tiles[source] for source in sources])
            tiles.update(zip(sources, passed_on, strict=True))
            for module in rest:
                features = module(features)
            nodes.append(features)
        before_pool, pool = self.transition[:-1], self.transition[-1:]
        joined = concatenate([nodes[source] for source in self.sources[-1]])
        output: Tensor = pool(_Reorder.apply(_TO_PLAIN, before_pool(joined)))
        return output


def _convolve(tiling: Tiling, convolution: nn.Conv2d, sources: list[Tensor]) -> tuple[Tensor, ...]:
    kernels = convolution.weight.permute(2, 3, 1, 0).flatten(0, 1).split([part.shape[-1] for part in sources], dim=1)
    weights = [(tiling.of_kernel @ kernel.flatten(1)).unflatten(1, kernel.shape[1:]) for kernel in kernels]
    results: tuple[Tensor, ...] = _Product.apply(tiling.written, convolution.bias, *sources, *weights)
    return results


class _Reorder(Function):
    """Reorders the axes in memory too, and the gradient's, which autograd would leave as a strided view."""

    @staticmethod
    def forward(ctx: Any, axes: tuple[int, ...], features: Tensor) -> Tensor:
        ctx.inverse = [axes.index(axis) for axis in range(len(axes))]
        return features.permute(axes).clone(memory_format=torch.channels_last)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, gradient.permute(ctx.inverse).clone(memory_format=torch.channels_last)


class _ToTiles(Function):
    @staticmethod
    def forward(ctx: Any, transform: Transform, features: Tensor) -> Tensor:
        ctx.transform = transform
        return transform.to_tiles(features)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, ctx.transform.to_features(gradient)


class _Product(Function):
    """The features that sources' tiles and their weights give.

    It also passes the sources on to their next readers. Their gradients then come back along one path, and each
    reader adds its part in place.
    """

    @staticmethod
    def forward(ctx: Any, transform: Transform, bias: Tensor | None, *factors: Tensor) -> tuple[Tensor, ...]:
        ctx.transform = transform
        ctx.save_for_backward(*factors)
        ctx.set_materialize_grads(False)
        sources, weights = factors[: len(factors) // 2], factors[len(factors) // 2 :]
        tiles = sources[0].new_empty(*sources[0].shape[:-1], weights[0].shape[-1])
        for row, products in enumerate(tiles):
            for index, (source, weight) in enumerate(zip(sources, weights, strict=True)):
                products.baddbmm_(source[row], weight, beta=min(index, 1))
        if bias is not None:
            tiles[:, 0] += bias
        return transform.to_features(tiles), *sources

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *from_later: Tensor | None) -> tuple[Tensor | None, ...]:
        tiles, factors = ctx.transform.to_tiles(gradient), ctx.saved_tensors
        sources, weights = factors[: len(from_later)], factors[len(from_later) :]
        of_sources = [torch.empty_like(x) if g is None else g for x, g in zip(sources, from_later, strict=True)]
        of_weights = [torch.empty_like(weight) for weight in weights]
        for row, products in enumerate(tiles):
            for index, (source, weight) in enumerate(zip(sources, weights, strict=True)):
                of_sources[index][row].baddbmm_(products, weight.mT, beta=int(from_later[index] is not None))
                of_weights[index].baddbmm_(source[row].mT, products, beta=min(row, 1))
        return None, tiles[:, 0].sum((0, 1)) if ctx.needs_input_grad[1] else None, *of_sources, *of_weights


def _expected_gain(block: BlockPlan, tile: int, batch: int) -> float:
    """Zero where readers cannot share a transform.

    Costs are in the time of a plain convolution's multiply-add, with factors fitted to timings on an AVX2 core.
    """
    convolutions = [chain.operations[0] for chain in block.layers]
    is_plain = block.join == "concat" and len(block.layer.convolutions) == 1
    if not is_plain or any((each.kind, each.kernel, each.stride) != ("conv", 3, 1) for each in convolutions):
        return 0
    _, height, width = block.steps[0].shape
    coefficients = batch * count_coefficients(height, width, tile)
    pairs = sum(each.input.channels * each.output.channels for each in convolutions)
    links = [segment for each in convolutions for segment in each.segments]
    transformed = sum(dict(links).values()) + sum(each.output.channels for each in convolutions)
    products, transforms = 1.25 * pairs * coefficients, (35 + (height + width) / 4) * transformed * coefficients
    kernels, calls = 21 * pairs * (tile + 2) ** 2, 1.1e6 * len(links)
    return 9 * pairs * batch * height * width / (products + transforms + kernels + calls)
