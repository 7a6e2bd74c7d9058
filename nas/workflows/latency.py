"""Timing a study again after its search, or architectures that belong to none."""

from pathlib import Path

from nas.models.model import model_for, resolve_network
from nas.reporting.output import write_outputs
from nas.storage.studies.hosts import single_host
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import open_study
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.progress import SILENT, Progress
from nas.timing.disturbance import DisturbedError, when_calm
from nas.timing.runtimes.choice import choose_runtime
from nas.timing.setup import Setup, choose_batch
from nas.timing.timer import Timer
from nas.workers.timings import complete_timings, replace_timings
from nas.workflows import options
from search_spaces.errors import InputError
from search_spaces.outside import Outside
from search_spaces.presets import distinct_by_name
from search_spaces.shapes import CIFAR_SHAPE, ImageSize, Shape


def time_study(
    study: options.StudyName = None,
    *,
    again: options.Again = False,
    archs: options.Architectures = (),
    runtime: options.Runtime = None,
    latency_device: options.TimingDevice = None,
    latency_threads: options.LatencyThreads = None,
    latency_batch: options.LatencyBatch = None,
    storage: options.Storage = None,
    progress: Progress = SILENT,
) -> tuple[Study, Setup]:
    """Time a study's architectures here. It needs no weights and no data. `archs` names your own models in it."""
    name_own_models(archs)
    return time_and_report(study, again, runtime, latency_device, latency_threads, latency_batch, storage, progress)[:2]


def name_own_models(archs: options.Architectures) -> None:
    if not all(isinstance(network, Outside) and network.is_own for network in map(resolve_network, archs)):
        raise InputError("Give --arch or a study, not both. To time one within a study, add it with search --pin.")


def time_and_report(
    study: str | None,
    again: bool,
    runtime: str | None,
    device: str | None,
    threads: int | None,
    batch: int | None,
    storage: str | None,
    progress: Progress,
) -> tuple[Study, Setup, Path | None]:
    """Also gives the report's path, if it could be written."""
    with open_study(study, storage) as opened, single_host(opened.location):
        settings = opened.read().settings
        chosen = choose_runtime(runtime, device, threads, stored=settings.setup)
        timer = Timer(chosen, choose_batch(batch, settings.setup), settings.data.shape, progress)
        if again:
            replace_timings(opened, timer, progress)
        complete_timings(opened, timer, progress)
        timed = opened.read()
        return timed, timer.setup, write_outputs(timed, progress)


def time_architectures(
    archs: options.Architectures,
    num_classes: int = 10,
    image_size: str | ImageSize = CIFAR_SHAPE.height,
    *,
    channels: int = 3,
    runtime: options.Runtime = None,
    latency_device: options.TimingDevice = None,
    latency_threads: options.LatencyThreads = None,
    latency_batch: options.LatencyBatch = None,
    progress: Progress = SILENT,
) -> tuple[dict[str, float], Setup]:
    """Milliseconds by name, from one round in which all of them alternate."""
    shape = Shape.of(image_size, channels)
    models = [model_for(each, shape, num_classes) for each in distinct_by_name(map(resolve_network, archs))]
    for remark in filter(None, (model.remark for model in models)):
        progress.say(remark)
    chosen = choose_runtime(runtime, latency_device, latency_threads)
    timer = Timer(chosen, latency_batch, shape, progress, to_fit=models)
    try:
        with out_of_memory_as_training_error():
            timings = when_calm(lambda: timer.time_together(models), progress)
    except (TrainingError, DisturbedError) as error:
        raise TrainingError(f"The timing failed: {error}") from error
    return {model.name: timing.ms for model, timing in zip(models, timings, strict=True)}, timer.setup
