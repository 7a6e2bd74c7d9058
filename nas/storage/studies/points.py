"""Pareto fronts, and the points on them that deserve a name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import moocore
import numpy as np
from numpy.typing import NDArray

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


def is_front(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which rows no other row beats. Equal rows are all kept."""
    if values.shape[1] == 1 or not len(values):
        return np.asarray(values[:, 0] == values.min(initial=np.inf))
    return np.asarray(moocore.is_nondominated(values, keep_weakly=True))


def front_of(points: Sequence[Point], objectives: Sequence[Objective]) -> list[Point]:
    """From the lowest error up."""
    front = (point for point, kept in zip(points, is_front(matrix(points, objectives)), strict=True) if kept)
    return sorted(front, key=lambda point: (point.error, point.trial.number))


def log_costs(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rows of an error and costs, with the costs on a log scale, where halving one is worth the same anywhere."""
    return np.column_stack([values[:, 0], np.log(values[:, 1:])])


def hypervolume(values: NDArray[np.float64], reference: NDArray[np.float64]) -> float:
    """What rows of an error and costs dominate up to `reference`, with the costs on a log scale."""
    scaled, corner = log_costs(values), log_costs(reference[None])[0]
    if values.shape[1] == 1:
        return max(0.0, float(corner[0] - scaled.min(initial=np.inf)))
    return float(moocore.hypervolume(scaled, ref=corner)) if len(values) else 0.0


def pick(front: Sequence[Point], objectives: Sequence[Objective], which: Pick) -> Point:
    """The knee is nearest to the ideal point, once each objective is scaled to the front's range."""
    if which == "best":
        return front[0]
    if which == "fastest":
        return min(front, key=lambda point: point.latency or np.inf)
    values = log_costs(matrix(front, objectives))
    distances = ((values - values.min(0)) / np.maximum(np.ptp(values, axis=0), 1e-12)) ** 2
    # The costs move together, so between them they get one vote, as the error does.
    return front[int(np.argmin(distances[:, 0] + distances[:, 1:].sum(1) / max(1, len(objectives) - 1)))]


def dominators(point: Point, others: Sequence[Point], objectives: Sequence[Objective]) -> list[Point]:
    """Those of `others`, in their order, that are nowhere worse than `point` and somewhere better."""
    values, own = matrix(others, objectives), matrix([point], objectives)
    better = (values <= own).all(1) & (values < own).any(1)
    return [others[index] for index in np.flatnonzero(better).tolist()]
