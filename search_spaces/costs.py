"""What a network costs, counted from its plan without building it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from search_spaces.architecture import Architecture
from search_spaces.block_plan import BlockPlan
from search_spaces.chains import Chain, Operation
from search_spaces.errors import InputError
from search_spaces.plan import Plan, plan_network
from search_spaces.shapes import CIFAR_SHAPE, Shape

FLOAT_BYTES = 4
MAX_PARAMS = 1_000_000_000
MAX_ACTIVATION_BYTES = 4 * 2**30


class Costs(NamedTuple):
    """For one image in float32.

    `macs` are the multiply-adds of convolutions and linear layers, without biases. `activation_bytes` are
    the outputs of all `operations`, joins included. `traffic_bytes` adds their inputs and weights.
    """

    params: int
    macs: int
    activation_bytes: int
    traffic_bytes: int
    operations: int


def count_costs(architecture: Architecture, num_classes: int = 10, image: Shape = CIFAR_SHAPE) -> Costs:
    return costs_of(plan_network(architecture, num_classes, image))


def costs_of(plan: Plan) -> Costs:
    """The costs, or an error for a network beyond what can be trained."""
    costs = _total([_of_chain(plan.stem), *map(_of_block, plan.blocks), _of_chain(plan.head)])
    return check_size(costs, plan.architecture.name)


def check_size(costs: Costs, name: str) -> Costs:
    if costs.params > MAX_PARAMS or costs.activation_bytes > MAX_ACTIVATION_BYTES:
        raise InputError(
            f"{name or 'This network'} has {costs.params:,} parameters and "
            f"{costs.activation_bytes / 2**30:.1f} GiB of activations an image; the limits are "
            f"{MAX_PARAMS:,} and {MAX_ACTIVATION_BYTES // 2**30} GiB. Narrow it, or lower --image-size."
        )
    return costs


@lru_cache(maxsize=1024)
def _of_block(block: BlockPlan) -> Costs:
    joins = [step for step in block.steps if step.kind != "chain"]
    written = sum(step.shape.values for step in joins)
    read = sum(block.steps[value - 1].shape.values for step in joins for value in step.inputs)
    of_joins = Costs(0, 0, FLOAT_BYTES * written, FLOAT_BYTES * (read + written), len(joins))
    return _total([of_joins, *map(_of_chain, block.chains.values())])


def _of_chain(chain: Chain) -> Costs:
    return _total(_of_operation(step) for step in chain.operations if step.kind not in ("flatten", "dropout"))


def _of_operation(operation: Operation) -> Costs:
    read, written = operation.input, operation.output
    params = macs = 0
    if operation.kind in ("conv", "linear"):
        weights = operation.fan_in * written.channels * operation.kernel**2
        params = weights + operation.bias * written.channels
        macs = weights * written.pixels
    elif operation.kind == "norm":
        params = 2 * written.channels
    traffic = read.values + params + written.values
    return Costs(params, macs, FLOAT_BYTES * written.values, FLOAT_BYTES * traffic, 1)


def _total(parts: Iterable[Costs]) -> Costs:
    return Costs(*map(sum, zip(Costs(0, 0, 0, 0, 0), *parts, strict=True)))
