"""Figures that are read off a built network."""

import ptflops
from torch import nn

from nas.models.builder import weighted_operations
from nas.models.model import Model
from search_spaces.plan import Plan


def count_with_ptflops(model: Model) -> tuple[int, int]:
    """MACs and parameters. The `aten` backend counts what really runs, and leaves hooks on the module that it gets."""
    macs, params = ptflops.get_model_complexity_info(
        model.build(),
        tuple(model.shape),
        print_per_layer_stat=False,
        as_strings=False,
        backend="aten",
    )
    return macs, params


def link_weights(network: nn.Module, plan: Plan) -> tuple[tuple[tuple[float, ...], ...], ...]:
    """DenseNet's heat map: by block, reader and source, the mean absolute weight on that link."""
    means = {}
    for path, operation in weighted_operations(plan):
        if operation.segments:
            links = network.get_parameter(f"{path}.weight").detach().split([c for _, c in operation.segments], dim=1)
            means[path.rpartition(".")[0]] = tuple(float(f"{link.abs().mean():.3g}") for link in links)
    return tuple(
        (
            *(means.get(f"block{number}.layers.{index}", ()) for index in range(len(block.layers))),
            means.get(f"block{number}.transition", ()),
        )
        for number, block in enumerate(plan.blocks, 1)
    )
