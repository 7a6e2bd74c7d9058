"""How long a study's jobs will take, by those that have ended. A search with --time plans by this."""

import math
from collections.abc import Iterable
from statistics import mean

from nas.sampling.features import rough_work
from nas.sampling.promotion import is_too_large_to_climb, promoted_share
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
    places = float(len(climbers))
    for rung in range(1, len(study.settings.ladder)):
        places, climbed = places * promoted_share(study, rung), _searched(study, rung)
        climbers = climbed or climbers
        seconds += max(0, places - len(climbed)) * mean([job_seconds(study, each, rung) for each in climbers] or [0])
    return seconds


def confirmation_seconds(study: Study, repeated: Iterable[Point], untrained_pins: Iterable[Candidate]) -> float:
    """Of these confirmations, and of all the trainings of the pins that come last."""
    seconds = sum(job_seconds(study, point, _last_rung(study, point.trial.candidate)) for point in repeated)
    rates = [job_seconds(study, p, 0) / math.exp(rough_work(p.trial.candidate.costs)) for p in _recent(study)]
    for pin in untrained_pins:
        once = mean(rates or [0]) * math.exp(rough_work(pin.costs)) * _longer(study, 0, _last_rung(study, pin))
        seconds += once * (1 + study.settings.confirm)
    return seconds


def _last_rung(study: Study, candidate: Candidate) -> int:
    rungs = range(1, len(study.settings.ladder))
    return 0 if any(is_too_large_to_climb(study, candidate, rung) for rung in rungs) else len(rungs)


def _longer(study: Study, rung: int, later: int) -> float:
    return study.settings.ladder[later].work / study.settings.ladder[rung].work


def _searched(study: Study, rung: int) -> list[Point]:
    return [point for point in study.points_at(rung) if point.error is not None and not point.pinned]


def _recent(study: Study) -> list[Point]:
    return [point for point in study.points_at(0) if point.error is not None][-5:]
