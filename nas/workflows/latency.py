"""Timing a study again after its search, or architectures that belong to none."""

from pathlib import Path

from nas.models.model import model_for, resolve_network
from nas.reporting.output import write_outputs
from nas.storage.studies.hosts import single_host
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import open_study
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.timing.disturbance import DisturbedError, when_calm
from nas.timing.runtimes.choice import choose_runtime
from nas.timing.setup import Setup, choose_batch
from nas.timing.timer import Timer
from nas.workers.timings import complete_timings, replace_timings
from nas.workflows import options
from nas.workflows.calls import with_options_of
from nas.workflows.options import ArchitecturesTimingRequest, StudyTimingRequest, TimingRequest
from search_spaces.errors import InputError
from search_spaces.outside import Outside
from search_spaces.presets import distinct_by_name
from search_spaces.shapes import Shape


@with_options_of(StudyTimingRequest)
def time_study(request: StudyTimingRequest) -> tuple[Study, Setup]:
    """Time a study's architectures here. It needs no weights and no data. `archs` names your own models in it."""
    return time_and_report(request)[:2]


@with_options_of(ArchitecturesTimingRequest)
def time_architectures(request: ArchitecturesTimingRequest) -> tuple[dict[str, float], Setup]:
    """Milliseconds by name, from one round in which all of them alternate."""
    shape = Shape.of(request.image_size, request.channels)
    return time_side_by_side(request, request.archs, shape, request.num_classes)


def time_and_report(request: StudyTimingRequest) -> tuple[Study, Setup, Path | None]:
    """Also gives the report's path, if it could be written."""
    # Resolving a model of one's own is what allows its code to run.
    if not all(isinstance(network, Outside) and network.is_own for network in map(resolve_network, request.archs)):
        raise InputError("Give --arch or a study, not both. To time one within a study, add it with search --pin.")
    with open_study(request.study, request.storage) as opened, single_host(opened.location):
        settings, progress = opened.read().settings, request.progress
        runtime = choose_runtime(
            request.runtime, request.latency_device, request.latency_threads, stored=settings.setup
        )
        timer = Timer(runtime, choose_batch(request.latency_batch, settings.setup), settings.data.shape, progress)
        if request.again:
            replace_timings(opened, timer, progress)
        complete_timings(opened, timer, progress)
        timed = opened.read()
        return timed, timer.setup, write_outputs(timed, progress)


def time_side_by_side(
    request: TimingRequest, archs: options.Architectures, shape: Shape, num_classes: int = 10
) -> tuple[dict[str, float], Setup]:
    progress = request.progress
    models = [model_for(each, shape, num_classes) for each in distinct_by_name(map(resolve_network, archs))]
    for remark in filter(None, (model.remark for model in models)):
        progress.say(remark)
    runtime = choose_runtime(request.runtime, request.latency_device, request.latency_threads)
    timer = Timer(runtime, request.latency_batch, shape, progress, to_fit=models)
    try:
        with out_of_memory_as_training_error():
            timings = when_calm(lambda: timer.time_together(models), progress)
    except (TrainingError, DisturbedError) as error:
        raise TrainingError(f"The timing failed: {error}") from error
    return {model.name: timing.ms for model, timing in zip(models, timings, strict=True)}, timer.setup
