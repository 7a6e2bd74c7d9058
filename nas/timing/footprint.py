"""The memory that timing takes, worked out from a network's plan before anything is allocated."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from nas.models.model import Model
from search_spaces.block_plan import BlockPlan
from search_spaces.chains import Chain
from search_spaces.costs import FLOAT_BYTES

_WORKSPACE = 1.25
"""For the kernels' own buffers."""
_GAPS, _MAX_GAP_BYTES = 1.25, 3 * 2**30
"""Ever wider concatenations leave gaps in the heap. Very large tensors lie outside it."""


class Footprint(NamedTuple):
    weights: int
    activations: int
    """The most that are alive at once in a forward pass, for each image."""


def footprint(model: Model) -> Footprint:
    """Without a plan, all activations count as alive at once."""
    weights, image = FLOAT_BYTES * model.costs.params, FLOAT_BYTES * model.shape.values
    if (plan := model.plan) is None:
        return Footprint(weights, image + model.costs.activation_bytes)
    peak = max(_chain_peak(plan.stem), *map(_block_peak, plan.blocks), _chain_peak(plan.head))
    return Footprint(weights, image + FLOAT_BYTES * peak)


def bytes_needed(footprints: Sequence[Footprint], batch: int, *, graphed: bool, weight_copies: int = 2) -> int:
    """To hold these networks, and run them in turn. A CUDA graph or an ONNX session keeps its activations."""
    weights, activations = [each.weights for each in footprints], [batch * each.activations for each in footprints]
    running = _WORKSPACE * max(activations) + min(_GAPS * max(activations), _MAX_GAP_BYTES)
    passing = max(weight_copies * max(weights), running)
    return int(sum(weights) + graphed * _WORKSPACE * sum(activations) + passing)


@lru_cache(maxsize=1024)
def _block_peak(block: BlockPlan) -> int:
    """A value lives until its last reader has run, and the block's input throughout."""
    sizes, peak = [step.shape.values for step in block.steps], 0
    for number, step in enumerate(block.steps, 1):
        alive = sum(size for value, size in enumerate(sizes[: number - 1], 1) if block.last_uses[value] > number)
        peak = max(peak, alive + (_chain_peak(block.chains[step.path]) if step.path else 2 * step.shape.values))
    return sizes[0] + peak


def _chain_peak(chain: Chain) -> int:
    """The caller holds the chain's input until the end, beside each operation's input and output."""
    if not chain.operations:
        return chain.shape.values
    first, *others = chain.operations
    allocating = (op.input.values + op.output.values for op in others if op.kind not in ("relu", "dropout", "flatten"))
    return first.input.values + max([first.output.values, *allocating])
