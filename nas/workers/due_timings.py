"""Which of a study's networks need a timing, or a second look after one."""

import math
from itertools import compress

from nas.stats.fronts import is_front
from nas.storage.studies.points import Point, matrix
from nas.storage.studies.records import Trial
from nas.storage.studies.snapshot import Study
from nas.timing.setup import Setup

_NEAR_FRONT = 0.9
_MAX_PROMOTED_TO_TIME = 100
"""More would make the closing round take minutes, so it has only those near a front."""
_MAX_TIMED_TOGETHER = 50
"""Each network that is ready has threads, and every sample checks all threads."""


def untimed(study: Study, setup: Setup) -> list[Point]:
    return [point for point in study.points_at(0, setup) if point.error is not None and point.latency is None]


def wrongly_rejected(study: Study, setup: Setup) -> list[Trial]:
    """Candidates that a later timing has put within the limit."""
    if not (limit := study.settings.limits.latency) or setup != study.settings.setup:
        return []
    return [
        each for each in study.rejected if study.latencies.get(setup, {}).get(each.candidate.key, math.inf) <= limit
    ]


def closing_round(study: Study, setup: Setup) -> list[Point]:
    """The networks to time together next, or none once the leaders have been.

    The leaders are the pins, each rung's front and, unless they are many, the promoted. With them come the contenders
    that a better timing could put on a front. A large round comes in parts, and the leaders share the last ones.
    """
    points = {point.key: point for point in study.points_at(0, setup) if point.error is not None and point.latency}
    rungs = [
        [point for point in study.points_at(rung, setup) if point.latency and not study.exclusion(point)]
        for rung in range(len(study.settings.ladder))
    ]
    promoted = {key for key, _ in study.promotions}
    leaders = {key for key, point in points.items() if point.pinned}.union(
        *(_front(study, rung) for rung in rungs), promoted if len(promoted) <= _MAX_PROMOTED_TO_TIME else ()
    )
    timed = {record.key for record in study.timings if record.setup == setup and record.round == len(points)}
    if timed >= leaders & points.keys():
        return []
    in_round = leaders.union(*(_contenders(study, rung) for rung in rungs))
    members = [point for key, point in points.items() if key in in_round]
    if len(members) <= _MAX_TIMED_TOGETHER:
        return members
    due = [point for point in members if point.key not in timed]
    return sorted(due, key=lambda point: point.key in leaders)[:_MAX_TIMED_TOGETHER]


def _front(study: Study, points: list[Point]) -> set[str]:
    return {point.key for point in compress(points, is_front(matrix(points, study.settings.objectives)))}


def _contenders(study: Study, points: list[Point]) -> set[str]:
    objectives = study.settings.objectives
    values = matrix(points, objectives)
    front = values[is_front(values)]
    optimistic = values * [_NEAR_FRONT if objective == "latency" else 1 for objective in objectives]
    return {point.key for point, row in zip(points, optimistic, strict=True) if not (front <= row).all(1).any()}
