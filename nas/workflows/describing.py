"""An architecture's wiring and costs as plain values."""

from typing import Any

from search_spaces.costs import count_costs
from search_spaces.presets import ArchitectureLike, resolve_architecture
from search_spaces.shapes import ImageSize, Shape


def describe(
    arch: ArchitectureLike, num_classes: int = 10, image_size: str | ImageSize = 32, *, channels: int = 3
) -> dict[str, Any]:
    """The architecture's own fields, and its costs for one image. Saved as JSON, it is an architecture's file."""
    architecture = resolve_architecture(arch)
    costs = count_costs(architecture, num_classes, Shape.of(image_size, channels))
    return {"name": architecture.name, **costs._asdict(), **architecture.model_dump(mode="json")}
