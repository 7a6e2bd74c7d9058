"""A study's trials as points, and the fronts of those."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nas.stats.fronts import is_front, knee
from nas.storage.studies.records import Trial
from nas.storage.studies.settings import Objective
from search_spaces.architecture import Architecture
from search_spaces.costs import Costs

Pick = Literal["best", "knee", "fastest"]


@dataclass(frozen=True, eq=False)
class Point:
    """A trial with all that the study knows of it."""

    trial: Trial
    name: str
    pinned: bool
    error: float | None
    latency: float | None

    @property
    def key(self) -> str:
        return self.trial.candidate.key

    @property
    def architecture(self) -> Architecture:
        return self.trial.candidate.architecture.named(self.name)

    @property
    def values(self) -> dict[str, float | None]:
        return objective_values(self.trial.candidate.costs, self.error, self.latency)


def objective_values(costs: Costs, error: float | None = None, latency: float | None = None) -> dict[str, float | None]:
    return {"error": error, "latency": latency, "params": costs.params, "macs": costs.macs}


def matrix(points: Sequence[Point], objectives: Sequence[Objective]) -> NDArray[np.float64]:
    """A row for each point. What is not known is NaN."""
    rows = [[values[objective] for objective in objectives] for values in (point.values for point in points)]
    return np.array(rows, float).reshape(len(points), len(objectives))


def front_of(points: Sequence[Point], objectives: Sequence[Objective]) -> list[Point]:
    """From the lowest error up."""
    front = (point for point, kept in zip(points, is_front(matrix(points, objectives)), strict=True) if kept)
    return sorted(front, key=lambda point: (point.error, point.trial.number))


def pick(front: Sequence[Point], objectives: Sequence[Objective], which: Pick) -> Point:
    if which == "best":
        return front[0]
    if which == "fastest":
        return min(front, key=lambda point: point.latency or np.inf)
    return front[knee(matrix(front, objectives))]


def dominators(point: Point, others: Sequence[Point], objectives: Sequence[Objective]) -> list[Point]:
    """Those of `others`, in their order, that are nowhere worse than `point` and somewhere better."""
    values, own = matrix(others, objectives), matrix([point], objectives)
    better = (values <= own).all(1) & (values < own).any(1)
    return [others[index] for index in np.flatnonzero(better).tolist()]
