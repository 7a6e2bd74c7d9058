"""An architecture as numbers for a regression. They come from its graph, so any space and any pin has them."""

import math
from functools import lru_cache
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from search_spaces.architecture import Architecture, Block
from search_spaces.costs import Costs
from search_spaces.layers import Join, LayerKind
from search_spaces.outside import Network
from search_spaces.wiring import density

SIZE_FEATURES = 2
"""The leading features, MACs and parameters, which tell most about any network."""
_UNUSUAL_KINDS = tuple(kind for kind in get_args(LayerKind) if kind != "conv-bn-relu")
_ANY = Architecture(blocks=(Block(sources=((0,), (1,))),))


def features(network: Network, costs: Costs) -> NDArray[np.float64]:
    """Scaled so that a difference of 1 is a clear change of design in each."""
    sizes = [math.log(each) for each in (costs.macs, costs.params, costs.traffic_bytes, costs.operations)]
    # All zeros are far from any wired design, so a model from outside says little about those.
    return np.concatenate([sizes, _design(network) if isinstance(network, Architecture) else 0 * _design(_ANY)])


def _design(architecture: Architecture) -> NDArray[np.float64]:
    stem = architecture.stem
    blocks = np.array([_block_features(block) for block in architecture.blocks])
    stages = np.linspace(0, len(blocks) - 1, 4).round().astype(int)  # Any number of blocks, as four.
    first_stride = math.log2(stem.stride * (1 + stem.pool))
    halvings = sum((block.stride > 1) + (block.pool or bool(block.transition)) for block in architecture.blocks)
    whole = [
        first_stride,
        first_stride + halvings,
        math.log(sum(block.layers for block in architecture.blocks)),
        math.log(stem.channels),
        len(blocks),
        architecture.head == "pool",
        *(2 * architecture.layer_kinds.count(kind) / len(blocks) for kind in _UNUSUAL_KINDS),
    ]
    return np.concatenate([whole, blocks.mean(0), blocks[stages, :3].ravel() / 2])


def rough_work(costs: Costs) -> float:
    """The logarithm of a guess at a network's training time: arithmetic, memory traffic and calls all cost."""
    return math.log(costs.macs + 4 * costs.traffic_bytes + 10_000 * costs.operations)


@lru_cache(maxsize=4096)
def _block_features(block: Block) -> tuple[float, ...]:
    shortest = [0]
    for sources in block.sources:
        shortest.append(1 + min(shortest[source] for source in sources))
    joining = sum(len(sources) > 1 for sources in block.sources) / block.layers  # A chain has no join to speak of.
    return (
        3 * density(block.sources),
        math.log(block.layers),
        math.log(sum(block.widths) / block.layers),
        math.log(shortest[-1]),
        sum(sources[0] == 0 for sources in block.sources[1:]) / block.layers,
        float(block.bottleneck > 0),
        *(joining * (block.join == join) for join in get_args(Join)),
        float(block.transition is not None),
        float(block.stride > 1),
        math.log(block.transition or block.output_channels(block.widths[0])),
    )
