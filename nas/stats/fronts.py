"""Pareto fronts of rows that hold an error, and then costs."""

import moocore
import numpy as np
from numpy.typing import NDArray


def is_front(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which rows no other row beats. Equal rows are all kept."""
    if values.shape[1] == 1 or not len(values):
        return np.asarray(values[:, 0] == values.min(initial=np.inf))
    return np.asarray(moocore.is_nondominated(values, keep_weakly=True))


def useless_above(best_error: float) -> float:
    """No one would choose a network with over twice the best error, and 10 points more, however cheap it is."""
    return max(2 * best_error, best_error + 10)


def log_costs(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """With the costs on a log scale, where halving one is worth the same anywhere."""
    return np.column_stack([values[:, 0], np.log(values[:, 1:])])


def hypervolume(values: NDArray[np.float64], reference: NDArray[np.float64]) -> float:
    """What the rows dominate up to `reference`, with the costs on a log scale."""
    scaled, corner = log_costs(values), log_costs(reference[None])[0]
    if values.shape[1] == 1:
        return max(0.0, float(corner[0] - scaled.min(initial=np.inf)))
    return float(moocore.hypervolume(scaled, ref=corner)) if len(values) else 0.0


def knee(front: NDArray[np.float64]) -> int:
    """The row nearest to the ideal point, once each objective is scaled to the front's range."""
    values = log_costs(front)
    distances = ((values - values.min(0)) / np.maximum(np.ptp(values, axis=0), 1e-12)) ** 2
    # The costs move together, so between them they get one vote, as the error does.
    return int(np.argmin(distances[:, 0] + distances[:, 1:].sum(1) / max(1, values.shape[1] - 1)))
