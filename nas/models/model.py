"""A model: whatever can give a module, its costs and a key, for one input shape and number of classes."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from search_spaces.architecture import Architecture
from search_spaces.costs import Costs, costs_of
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

    @abstractmethod
    def build(self, dropout: float = 0) -> "nn.Module":
        """A new module, with PyTorch's default initial weights."""


class PlannedModel(Model):
    """An architecture, planned and counted once. One that is too large, or too deep for the shape, is refused."""

    plan: Plan

    def __init__(self, architecture: Architecture, shape: Shape, num_classes: int) -> None:
        self.name, self.key, self.shape, self.num_classes = architecture.name, architecture.key, shape, num_classes
        self.plan = plan_network(architecture, num_classes, shape)
        self.costs = costs_of(self.plan)

    def build(self, dropout: float = 0) -> "nn.Sequential":
        from nas.models.builder import build_network

        return build_network(self.plan, dropout)


def build(
    arch: ArchitectureLike,
    num_classes: int = 10,
    image_size: str | ImageSize = 32,
    *,
    channels: int = 3,
    dropout: float = 0.0,
) -> "nn.Sequential":
    """A plain module with PyTorch's default initial weights. `dropout` follows each layer and transition."""
    return PlannedModel(resolve_architecture(arch), Shape.of(image_size, channels), num_classes).build(dropout)
