"""Timing a study again after its search: on another machine, or at another batch size."""

from pathlib import Path

from nas.reporting.output import write_outputs
from nas.storage.studies.hosts import single_host
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import open_study
from nas.system.devices import choose_device
from nas.system.progress import SILENT, Progress
from nas.timing.measure import Timer
from nas.timing.setup import Setup, choose_batch
from nas.workers.timings import complete_timings


def time_study(
    study: str | None = None,
    *,
    latency_device: str | None = None,
    latency_batch: int | None = None,
    storage: str | None = None,
    progress: Progress = SILENT,
) -> tuple[Study, Setup]:
    """Time a study's architectures here. It needs no weights and no data."""
    return time_and_report(study, latency_device, latency_batch, storage, progress)[:2]


def time_and_report(
    study: str | None, latency_device: str | None, latency_batch: int | None, storage: str | None, progress: Progress
) -> tuple[Study, Setup, Path | None]:
    """Also gives the report's path, if it could be written."""
    device = choose_device(latency_device)
    with open_study(study, storage) as opened, single_host(opened.location):
        settings = opened.read().settings
        batch = choose_batch(latency_batch, settings.setup)
        timer = Timer(device, batch, len(settings.data.classes), settings.data.image_size, progress)
        complete_timings(opened, timer, progress)
        timed = opened.read()
        return timed, timer.setup, write_outputs(timed, progress)
