"""Figures that are read off a built network."""

import ptflops
from torch import nn

from nas.models.builder import build, weighted_operations
from nas.storage.runs.result import PtflopsCount
from search_spaces.architecture import Architecture
from search_spaces.plan import Plan


def count_with_ptflops(architecture: Architecture, num_classes: int, image_size: int) -> PtflopsCount:
    """The `aten` backend counts what really runs. It leaves hooks behind, so it gets a network of its own."""
    macs, params = ptflops.get_model_complexity_info(
        build(architecture, num_classes, image_size),
        (3, image_size, image_size),
        print_per_layer_stat=False,
        as_strings=False,
        backend="aten",
    )
    return PtflopsCount(params=params, macs=macs)


def link_weights(network: nn.Module, plan: Plan) -> tuple[tuple[tuple[float, ...], ...], ...]:
    """DenseNet's heat map: by block, reader and source, the mean absolute weight on that link."""
    means = {}
    for path, operation in weighted_operations(plan):
        if operation.segments:
            links = network.get_parameter(f"{path}.weight").detach().split([c for _, c in operation.segments], dim=1)
            means[path.rpartition(".")[0]] = tuple(float(f"{link.abs().mean():.3g}") for link in links)
    return tuple(
        (
            *(means[f"block{number}.layers.{index}"] for index in range(len(block.layers))),
            means.get(f"block{number}.transition", ()),
        )
        for number, block in enumerate(plan.blocks, 1)
    )
