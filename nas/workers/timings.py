"""Timing a whole study in one setup."""

import shlex
import time
from collections.abc import Iterable, Iterator, Sequence

from nas.storage.studies.records import TimingRecord
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import StudyStore
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.progress import Progress
from nas.system.wording import counted, duration
from nas.timing.disturbance import DisturbedError, when_calm
from nas.timing.setup import Timing
from nas.timing.timer import Timer
from nas.workers.schedule import closing_round, untimed, wrongly_rejected
from search_spaces.errors import InputError
from search_spaces.outside import Network


def complete_timings(storage: StudyStore, timer: Timer, progress: Progress) -> bool:
    """Time what this setup lacks, and then the pins and the front in one round. False if any of it failed."""
    study, setup, all_timed = storage.read(), timer.setup, True
    retrained = (each for each in study.retrained if each.key not in study.latencies.get(setup, {}))
    missing = [*(point.architecture for point in untimed(study, setup)), *retrained]
    try:
        for architecture in _in_turn(missing, timer, progress):
            try:
                (timing,) = _time(study, [architecture], timer, progress)
            except TrainingError as error:
                progress.say(f"Could not time {architecture.name}: {error}")
                all_timed = False
                continue
            storage.append(storage.read().timing_record(architecture.key, setup, timing))
    except DisturbedError as cause:
        progress.say(
            f"{counted(len(untimed(storage.read(), setup)), 'trial')} could not be timed: {cause}. All trials are "
            "kept. When it is calm, "
            f"repeat this command, or run: nas latency --study {shlex.quote(study.location.name)}"
        )
        return False
    return _time_closing_round(storage, timer, progress) and all_timed


def replace_timings(storage: StudyStore, timer: Timer, progress: Progress) -> None:
    """Also those of rejected candidates. The old ones stand until all the new ones have been taken."""
    study, setup = storage.read(), timer.setup
    known = [*(trial.candidate.architecture for trial in study.attempts), *study.settings.pins, *study.retrained]
    timed = [each for each in known if each.key in study.latencies.get(setup, {})]
    try:
        timings = {each.key: _time(study, [each], timer, progress)[0] for each in _in_turn(timed, timer, progress)}
    except (TrainingError, DisturbedError) as error:
        raise TrainingError(f"The timings stay as they were, as the new ones failed: {error}") from error
    generation = storage.read().timing_generations.get(setup, 0) + 1
    storage.append(*(TimingRecord(key=key, setup=setup, timing=t, generation=generation) for key, t in timings.items()))
    if within := len(wrongly_rejected(storage.read(), setup)):
        progress.say(
            f"Now within --max-latency: {counted(within, 'rejected candidate')}. More --trials train them first."
        )


def _time_closing_round(storage: StudyStore, timer: Timer, progress: Progress) -> bool:
    setup = timer.setup
    while members := closing_round(study := storage.read(), setup):
        progress.say(f"Timing the pins and the front again, {counted(len(members), 'network')} in one round.")
        count = sum(point.error is not None and bool(point.latency) for point in study.points_at(0, setup))
        try:
            timings = _time(study, [point.architecture for point in members], timer, progress)
        except (TrainingError, DisturbedError) as error:
            progress.say(f"Could not time them together, so their first timings stand: {error}")
            return False
        storage.append(*(study.timing_record(p.key, setup, t, count) for p, t in zip(members, timings, strict=True)))
    return True


def _time(study: Study, architectures: Sequence[Network], timer: Timer, progress: Progress) -> list[Timing]:
    try:
        models = list(map(study.settings.model, architectures))
        with out_of_memory_as_training_error():
            return when_calm(lambda: timer.time_together(models), progress)
    except InputError as error:  # A model from outside that may not run, or cannot be exported.
        raise TrainingError(str(error)) from error


def _in_turn(architectures: Iterable[Network], timer: Timer, progress: Progress) -> Iterator[Network]:
    """Each once, with the progress shown."""
    distinct, start = {each.key: each for each in architectures}.values(), time.monotonic()
    for done, architecture in enumerate(distinct, 1):
        yield architecture
        if done == 1:
            seconds = len(distinct) * (time.monotonic() - start)
            progress.say(
                f"Timing {counted(len(distinct), 'network')} on {timer.setup.label}: about {duration(seconds)}."
            )
        progress.advance("Timing", done, len(distinct))
