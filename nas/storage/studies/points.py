"""A study's trials as points, and the fronts of those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nas.stats.fronts import is_front, useless_above
from nas.storage.studies.records import Trial
from nas.storage.studies.settings import Objective
from nas.training.evaluation import Outcome
from search_spaces.costs import Costs
from search_spaces.outside import Network


@dataclass(frozen=True, eq=False)
class Point:
    """A trial at one rung of the ladder."""

    trial: Trial
    name: str
    pinned: bool
    rung: int
    outcome: Outcome | None
    latency: float | None

    @property
    def error(self) -> float | None:
        return self.outcome.score.error if self.outcome and self.outcome.score else None

    @property
    def known_error(self) -> float:
        assert self.error is not None
        return self.error

    @property
    def label(self) -> str:
        """What sentences call it."""
        return self.name if self.pinned else f"trial {self.trial.number}"

    @property
    def key(self) -> str:
        return self.trial.candidate.key

    @property
    def architecture(self) -> Network:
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


def useful(points: Sequence[Point]) -> list[Point]:
    """Of points with errors from one rung."""
    limit = useless_above(min((point.known_error for point in points), default=0))
    return [point for point in points if point.known_error <= limit]
