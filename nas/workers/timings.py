"""Timing a whole study in one setup."""

import time

from nas.storage.studies.points import Point
from nas.storage.studies.records import TimingRecord
from nas.storage.studies.store import StudyStore
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.progress import Progress
from nas.system.wording import counted, duration
from nas.timing.timer import Timer
from nas.workers.schedule import closing_round, untimed


def complete_timings(storage: StudyStore, timer: Timer, progress: Progress) -> bool:
    """Time what this setup lacks, and then the pins and the front in one round. False if any of it failed."""
    setup, missing = timer.setup, untimed(storage.read(), timer.setup)

    settings = storage.read().settings

    def attempt(what: str, points: list[Point], round_number: int) -> bool:
        try:
            with out_of_memory_as_training_error():
                pairs = zip(
                    points, timer.time_together([settings.model(point.architecture) for point in points]), strict=True
                )
        except TrainingError as error:
            progress.say(f"Could not time {what}: {error}")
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
        count = sum(point.error is not None and bool(point.latency) for point in study.points_at(0, setup))
        if not attempt("them together, so their first timings stand", members, count):
            return False
    return all_timed
