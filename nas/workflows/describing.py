"""An architecture's wiring and costs as plain values."""

from typing import Any

from nas.models.model import model_for, resolve_network
from search_spaces.presets import ArchitectureLike
from search_spaces.shapes import ImageSize, Shape


def describe(
    arch: ArchitectureLike, num_classes: int = 10, image_size: str | ImageSize = 32, *, channels: int = 3
) -> dict[str, Any]:
    """The architecture's own fields, and its costs for one image. Saved as JSON, it is an architecture's file."""
    architecture = resolve_network(arch)
    model = model_for(architecture, Shape.of(image_size, channels), num_classes)
    costs, remark = model.costs, {"remark": model.remark} if model.remark else {}
    return {"name": architecture.name, **costs._asdict(), **architecture.model_dump(mode="json"), **remark}
