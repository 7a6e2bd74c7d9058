"""Timing a whole study in one setup."""

import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from nas.storage.studies.records import TimingRecord
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import StudyStore
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.memory import release_cached
from nas.system.progress import Progress
from nas.system.wording import counted, duration
from nas.timing.disturbance import DisturbedError, when_calm
from nas.timing.setup import Timing
from nas.timing.timer import Timer
from nas.workers.due_timings import closing_round, untimed, wrongly_rejected
from search_spaces.errors import InputError
from search_spaces.outside import Network

_MANY, _GROUP = 100, 10
"""Of so many networks, each gets one sample, in groups. The closing round times all that matter again."""

_OnFailure = Callable[[TrainingError], None] | None


def complete_timings(storage: StudyStore, timer: Timer, progress: Progress) -> bool:
    """Time what this setup lacks, and then the pins and the front in one round. False if any of it failed."""
    study, setup, failures = storage.read(), timer.setup, list[TrainingError]()
    retrained = (each for each in study.retrained if each.key not in study.latencies.get(setup, {}))
    missing = [*(point.architecture for point in untimed(study, setup)), *retrained]

    def pass_over(failure: TrainingError) -> None:
        progress.say(str(failure))
        failures.append(failure)

    try:
        for timed in _in_turn(study, missing, timer, progress, pass_over):
            storage.append(*(study.timing_record(key, setup, timing) for key, timing in timed.items()))
    except DisturbedError as cause:
        progress.say(
            f"{counted(len(untimed(storage.read(), setup)), 'trial')} could not be timed: {cause}. All trials are "
            "kept. When it is calm, "
            f"repeat this command, or run: nas latency --study {shlex.quote(study.location.name)}"
        )
        return False
    return _time_closing_round(storage, timer, progress) and not failures


def replace_timings(storage: StudyStore, timer: Timer, progress: Progress) -> None:
    """Also those of rejected candidates. The old ones stand until all the new ones have been taken."""
    study, setup = storage.read(), timer.setup
    known = [*(trial.candidate.architecture for trial in study.attempts), *study.settings.pins, *study.retrained]
    timed = [each for each in known if each.key in study.latencies.get(setup, {})]
    try:
        timings = {key: timing for part in _in_turn(study, timed, timer, progress) for key, timing in part.items()}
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
        release_cached()  # So many networks at once can take gigabytes.
    return True


def _time(
    study: Study, architectures: Sequence[Network], timer: Timer, progress: Progress, rounds: int | None = None
) -> list[Timing]:
    try:
        models = list(map(study.settings.model, architectures))
        with out_of_memory_as_training_error():
            return when_calm(lambda: timer.time_together(models, rounds), progress)
    except InputError as error:  # A model from outside that may not run, or cannot be exported.
        raise TrainingError(str(error)) from error


def _in_turn(
    study: Study, architectures: Iterable[Network], timer: Timer, progress: Progress, on_failure: _OnFailure = None
) -> Iterator[dict[str, Timing]]:
    """Each once, a few at a time, with the progress shown. Without `on_failure`, the first failure is raised."""
    distinct, start = list({each.key: each for each in architectures}.values()), time.monotonic()
    size = _GROUP if len(distinct) > _MANY else 1
    for first in range(0, len(distinct), size):
        yield _time_group(study, distinct[first : first + size], timer, progress, on_failure)
        if not first:
            seconds = len(distinct) / size * (time.monotonic() - start)
            progress.say(
                f"Timing {counted(len(distinct), 'network')} on {timer.setup.label}: about {duration(seconds)}."
            )
        progress.advance("Timing", min(first + size, len(distinct)), len(distinct))


def _time_group(
    study: Study, group: Sequence[Network], timer: Timer, progress: Progress, on_failure: _OnFailure
) -> dict[str, Timing]:
    try:
        timings = _time(study, group, timer, progress, rounds=1 if len(group) > 1 else None)
    except TrainingError as error:
        if len(group) > 1:
            alone = (_time_group(study, [each], timer, progress, on_failure) for each in group)
            return {key: timing for timed in alone for key, timing in timed.items()}
        failure = TrainingError(f"Could not time {group[0].name}: {error}")
        if not on_failure:
            raise failure from error
        on_failure(failure)
        return {}
    return {each.key: timing for each, timing in zip(group, timings, strict=True)}
