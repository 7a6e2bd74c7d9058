"""Timing architectures that belong to no study."""

from collections.abc import Sequence

from nas.system.devices import choose_device
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.progress import SILENT, Progress
from nas.timing.measure import Timer
from nas.timing.setup import Setup
from search_spaces.costs import count_costs
from search_spaces.presets import ArchitectureLike, distinct_by_name, resolve_architecture


def time_architectures(
    archs: Sequence[ArchitectureLike],
    num_classes: int = 10,
    image_size: int = 32,
    *,
    latency_device: str | None = None,
    latency_batch: int | None = None,
    progress: Progress = SILENT,
) -> tuple[dict[str, float], Setup]:
    """Milliseconds by name, from one round in which all of them alternate."""
    architectures = distinct_by_name(map(resolve_architecture, archs))
    for architecture in architectures:  # A mistake must not wait for the device.
        count_costs(architecture, num_classes, image_size)
    timer = Timer(choose_device(latency_device), latency_batch, num_classes, image_size, progress, to_fit=architectures)
    try:
        with out_of_memory_as_training_error():
            timings = timer.time_together(architectures)
    except TrainingError as error:
        raise TrainingError(f"The timing failed: {error}") from error
    return {each.name: timing.ms for each, timing in zip(architectures, timings, strict=True)}, timer.setup
