"""Timing a whole study in one setup: at the end of a search, or later on another machine."""

import time

from nas.devices import choose_device
from nas.errors import FAILURES, describe_failure
from nas.progress import SILENT, Progress
from nas.reporting.output import write_outputs
from nas.searching.schedule import closing_round, untimed
from nas.study.front import Point
from nas.study.hosts import only_host
from nas.study.records import TimingRecord
from nas.study.snapshot import Study
from nas.study.storage import Storage, open_study
from nas.timing.measure import Timer
from nas.timing.setup import Setup, choose_batch
from nas.wording import counted, duration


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
    with open_study(study, storage) as opened, only_host(opened.location):
        settings = opened.read().settings
        batch = choose_batch(latency_batch, settings.setup)
        timer = Timer(device, batch, len(settings.data.classes), settings.data.image_size, progress)
        complete_timings(opened, timer, progress)
        write_outputs(timed := opened.read())
        return timed, timer.setup


def complete_timings(storage: Storage, timer: Timer, progress: Progress) -> bool:
    """Time what this setup lacks, and then the pins and the front in one round. False if any of it failed."""
    setup, missing = timer.setup, untimed(storage.read(), timer.setup)

    def attempt(what: str, points: list[Point], round_number: int) -> bool:
        try:
            pairs = zip(points, timer.time_together([point.architecture for point in points]), strict=True)
        except FAILURES as error:
            progress.say(f"Could not time {what}: {describe_failure(error)}")
            return False
        storage.append(*(TimingRecord(key=p.key, setup=setup, timing=t, round=round_number) for p, t in pairs))
        return True

    start, all_timed = time.monotonic(), True
    for done, point in enumerate(missing, 1):
        all_timed &= attempt(point.name, [point], 0)
        if done == 1:
            seconds = len(missing) * (time.monotonic() - start)
            progress.say(f"Timing {counted(len(missing), 'network')} on {setup.label}: about {duration(seconds)}.")
        progress.advance("Timing", done, len(missing))
    while members := closing_round(study := storage.read(), setup):
        progress.say(f"Timing the pins and the front again, {counted(len(members), 'network')} in one round.")
        count = sum(point.error is not None and bool(point.latency) for point in study.points_in(setup))
        if not attempt("them together, so their first timings stand", members, count):
            return False
    return all_timed
