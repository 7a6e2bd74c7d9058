"""Timing a whole study in one setup: at the end of a search, or later on another machine."""

import time

from nas.devices import choose_device
from nas.progress import SILENT, Progress
from nas.reporting.output import write_outputs
from nas.study.records import TimingRecord
from nas.study.schedule import closing_round, untimed
from nas.study.snapshot import Study
from nas.study.storage import Storage, open_study
from nas.timing.measure import Timer
from nas.timing.setup import Setup
from nas.wording import duration


def time_study(
    study: str | None = None,
    *,
    latency_device: str | None = None,
    latency_batch: int | None = None,
    storage: str | None = None,
    progress: Progress = SILENT,
) -> tuple[Study, Setup]:
    """Time a study's architectures here. It needs no weights and no data."""
    device = choose_device(latency_device)
    with open_study(study, storage) as opened:
        settings = opened.read().settings
        batch = settings.setup.batch if latency_batch is None else latency_batch
        timer = Timer(device, batch, len(settings.data.classes), settings.data.image_size, progress)
        complete_timings(opened, timer, progress)
        write_outputs(timed := opened.read())
        return timed, timer.setup


def complete_timings(storage: Storage, timer: Timer, progress: Progress) -> None:
    """Time what this setup lacks, and then the pins and the front in one round."""
    setup = timer.setup
    missing = untimed(storage.read(), setup)
    for done, point in enumerate(missing, 1):
        start = time.monotonic()
        storage.append(TimingRecord(key=point.key, setup=setup, timing=timer.time(point.architecture)))
        if done == 1:
            seconds = len(missing) * (time.monotonic() - start)
            progress.say(f"Timing {len(missing)} networks on {setup.label}: about {duration(seconds)}.")
        progress.advance("Timing", done, len(missing))
    while members := closing_round(study := storage.read(), setup):
        progress.say(f"Timing the pins and the front again, {len(members)} networks in one round.")
        count = sum(point.error is not None and bool(point.latency) for point in study.points_in(setup))
        timings = timer.time_together([point.architecture for point in members])
        pairs = zip(members, timings, strict=True)
        storage.append(
            *(TimingRecord(key=point.key, setup=setup, timing=timing, round=count) for point, timing in pairs)
        )
