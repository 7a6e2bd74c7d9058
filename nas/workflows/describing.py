"""An architecture's wiring and costs as plain values."""

from typing import Any

from search_spaces.costs import count_costs
from search_spaces.presets import ArchitectureLike, resolve_architecture
from search_spaces.shapes import Shape


def describe(arch: ArchitectureLike, num_classes: int = 10, image_size: int = 32) -> dict[str, Any]:
    """The architecture's own fields, and its costs for one image. Saved as JSON, it is an architecture's file."""
    architecture = resolve_architecture(arch)
    costs = count_costs(architecture, num_classes, Shape.rgb(image_size))
    return {"name": architecture.name, **costs._asdict(), **architecture.model_dump(mode="json")}
