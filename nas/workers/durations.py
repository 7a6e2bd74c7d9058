"""How long a study's jobs will take: by those that have ended, or before that by a few timed steps."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from operator import mul
from statistics import mean

from nas.sampling.features import rough_work
from nas.sampling.promotion import dwarfs, is_too_large_to_climb, promoted_share
from nas.storage.studies.points import Point
from nas.storage.studies.records import Candidate
from nas.storage.studies.snapshot import Study

_OVERHEAD = 0.25
"""Scoring and timing take about a quarter as long as a training at the first rung."""


def trial_seconds(study: Study) -> float:
    return mean([job_seconds(study, point, 0) for point in _recent(study)] or [0])


def job_seconds(study: Study, point: Point, rung: int) -> float:
    longer = _longer(study, point.rung, rung) + _OVERHEAD * _longer(study, point.rung, 0)
    return longer * point.outcome.train_seconds if point.outcome else 0


def promotion_seconds(study: Study) -> float:
    """Of the promotions that the trials so far still call for."""
    seconds, climbers = 0.0, _searched(study, 0)
    trials = len(climbers)
    for rung, share in _climbing_shares(study).items():
        places, climbed = trials * share, _searched(study, rung)
        climbers = climbed or climbers
        seconds += max(0, places - len(climbed)) * mean([job_seconds(study, each, rung) for each in climbers] or [0])
    return seconds


def confirmation_seconds(study: Study, repeated: Iterable[Point], untrained_pins: Iterable[Candidate]) -> float:
    """Of these confirmations, and of all the trainings of the pins that come last."""
    seconds = sum(job_seconds(study, point, _last_rung(study, point.trial.candidate)) for point in repeated)
    for pin in untrained_pins:
        once = mean([job_seconds(study, p, 0) * _work_ratio(pin, p.trial.candidate) for p in _recent(study)] or [0])
        seconds += once * _longer(study, 0, _last_rung(study, pin)) * (1 + study.settings.confirm)
    return seconds


def search_seconds(
    study: Study,
    typical: Candidate,
    pins: Sequence[Candidate],
    seconds_of: Callable[[Candidate], float],
    trials: int,
    confirmations: int,
) -> float:
    """Of so many more trials and confirmations. `seconds_of` times the typical network and the middle pin."""
    once, top = seconds_of(typical), _longer(study, 0, -1)
    lengths = {pin.key: 1 if dwarfs(pin, typical.costs.macs) else top for pin in pins}
    middle = sorted(pins, key=lambda pin: pin.costs.macs)[len(pins) // 2] if pins else typical
    of_middle = seconds_of(middle) if pins else 0
    of_pins = {pin.key: of_middle * _work_ratio(pin, middle) * lengths[pin.key] for pin in pins}
    trained = {trial.candidate.key for trial in study.trials if trial.state != "running"}
    due = [seconds for key, seconds in of_pins.items() if key not in trained][:trials]
    climbing = sum(share * _longer(study, 0, rung) for rung, share in _climbing_shares(study).items())
    confirmed = [*of_pins.values(), *(once * length for length in (*lengths.values(), top))]
    return sum(due) + (trials - len(due)) * once * (1 + climbing) + confirmations * mean(confirmed)


def _climbing_shares(study: Study) -> dict[int, float]:
    """Of all trials, those that reach each rung above the first."""
    shares = (promoted_share(study, rung) for rung in range(1, len(study.settings.ladder)))
    return dict(enumerate(accumulate(shares, mul), 1))


def _work_ratio(candidate: Candidate, other: Candidate) -> float:
    return math.exp(rough_work(candidate.costs) - rough_work(other.costs))


def _last_rung(study: Study, candidate: Candidate) -> int:
    rungs = range(1, len(study.settings.ladder))
    return 0 if any(is_too_large_to_climb(study, candidate, rung) for rung in rungs) else len(rungs)


def _longer(study: Study, rung: int, later: int) -> float:
    return study.settings.ladder[later].work / study.settings.ladder[rung].work


def _searched(study: Study, rung: int) -> list[Point]:
    return [point for point in study.points_at(rung) if point.error is not None and not point.pinned]


def _recent(study: Study) -> list[Point]:
    return [point for point in study.points_at(0) if point.error is not None][-5:]
