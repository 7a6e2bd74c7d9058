"""A model: whatever can give a module, its costs and a key, for one input shape and number of classes."""

from abc import ABC, abstractmethod
from functools import cache
from typing import TYPE_CHECKING

from search_spaces.architecture import Architecture
from search_spaces.costs import Costs, costs_of
from search_spaces.outside import Network, Outside, names_outside_model
from search_spaces.plan import Plan, plan_network
from search_spaces.presets import ArchitectureLike, resolve_architecture
from search_spaces.shapes import ImageSize, Shape

if TYPE_CHECKING:
    from torch import nn


class Model(ABC):
    name: str
    key: str
    shape: Shape
    num_classes: int
    costs: Costs
    plan: Plan | None = None
    """With one, training has initial weights and backends that know the wiring."""

    is_own_code = False
    """A user's `forward` may do anything in Python, which a captured graph would not repeat."""
    remark = ""
    """What its user should know of how it was fitted to the images."""

    @abstractmethod
    def build(self, dropout: float = 0) -> nn.Module:
        """A new module, with its default initial weights."""

    def untrained(self) -> nn.Module:
        """For inference. It leaves the state of the random numbers as it is."""
        import torch

        with torch.random.fork_rng(devices=[]):
            return self.build().eval()

    def for_timing(self) -> nn.Module:
        from nas.models.folding import fold_batch_norm

        return fold_batch_norm(self.untrained())


class PlannedModel(Model):
    """An architecture, planned and counted once. One that is too large, or too deep for the shape, is refused."""

    plan: Plan

    def __init__(self, architecture: Architecture, shape: Shape, num_classes: int) -> None:
        self.name, self.key, self.shape, self.num_classes = architecture.name, architecture.key, shape, num_classes
        self.plan = plan_network(architecture, num_classes, shape)
        self.costs = costs_of(self.plan)

    def build(self, dropout: float = 0) -> nn.Sequential:
        from nas.models.builder import build_network

        return build_network(self.plan, dropout)


def resolve_network(arch: ArchitectureLike) -> Network:
    """For an ARCH from a command line or call: one that names a user's function imports it."""
    if not names_outside_model(arch):
        return resolve_architecture(arch)
    from nas.models.sources import name_model

    return name_model(str(arch))


def model_for(network: Network, shape: Shape, num_classes: int, full_shape: Shape | None = None) -> Model:
    """`full_shape` is the images' own, where `shape` is a trial's smaller one."""
    if isinstance(network, Architecture):
        return PlannedModel(network, shape, num_classes)
    from nas.models.sources import check_named

    check_named(network)
    return _outside_model(network, shape, num_classes, full_shape or shape)


@cache
def _outside_model(network: Outside, shape: Shape, num_classes: int, full_shape: Shape) -> Model:
    from nas.models.outside import OutsideModel

    return OutsideModel(network, shape, num_classes, full_shape)


def build(
    arch: ArchitectureLike,
    num_classes: int = 10,
    image_size: str | ImageSize = 32,
    *,
    channels: int = 3,
    dropout: float = 0.0,
) -> "nn.Module":  # noqa: UP037 (`inspect.signature` would evaluate it, and torch is not imported here)
    """A plain module with PyTorch's default initial weights. `dropout` follows each layer and transition."""
    return model_for(resolve_network(arch), Shape.of(image_size, channels), num_classes).build(dropout)
