"""Timing a study again after its search, or architectures that belong to none."""

from pathlib import Path

from nas.models.model import PlannedModel
from nas.reporting.output import write_outputs
from nas.storage.studies.hosts import single_host
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import open_study
from nas.system.devices import choose_device
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.progress import SILENT, Progress
from nas.timing.runtimes.eager_torch import TorchRuntime
from nas.timing.setup import Setup, choose_batch
from nas.timing.timer import Timer
from nas.workers.timings import complete_timings
from nas.workflows import options
from search_spaces.presets import distinct_by_name, resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE, Shape


def time_study(
    study: options.StudyName = None,
    *,
    latency_device: options.TimingDevice = None,
    latency_batch: options.LatencyBatch = None,
    storage: options.Storage = None,
    progress: Progress = SILENT,
) -> tuple[Study, Setup]:
    """Time a study's architectures here. It needs no weights and no data."""
    return time_and_report(study, latency_device, latency_batch, storage, progress)[:2]


def time_and_report(
    study: str | None, latency_device: str | None, latency_batch: int | None, storage: str | None, progress: Progress
) -> tuple[Study, Setup, Path | None]:
    """Also gives the report's path, if it could be written."""
    runtime = TorchRuntime(choose_device(latency_device))
    with open_study(study, storage) as opened, single_host(opened.location):
        settings = opened.read().settings
        timer = Timer(runtime, choose_batch(latency_batch, settings.setup), settings.data.shape, progress)
        complete_timings(opened, timer, progress)
        timed = opened.read()
        return timed, timer.setup, write_outputs(timed, progress)


def time_architectures(
    archs: options.Architectures,
    num_classes: int = 10,
    image_size: int = CIFAR_SHAPE.height,
    *,
    latency_device: options.TimingDevice = None,
    latency_batch: options.LatencyBatch = None,
    progress: Progress = SILENT,
) -> tuple[dict[str, float], Setup]:
    """Milliseconds by name, from one round in which all of them alternate."""
    shape = Shape.rgb(image_size)
    models = [PlannedModel(each, shape, num_classes) for each in distinct_by_name(map(resolve_architecture, archs))]
    timer = Timer(TorchRuntime(choose_device(latency_device)), latency_batch, shape, progress, to_fit=models)
    try:
        with out_of_memory_as_training_error():
            timings = timer.time_together(models)
    except TrainingError as error:
        raise TrainingError(f"The timing failed: {error}") from error
    return {model.name: timing.ms for model, timing in zip(models, timings, strict=True)}, timer.setup
