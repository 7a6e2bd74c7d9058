"""What an untrained proposal promises: its expected gain in hypervolume, per second of training."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from optuna.trial import TrialState
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from nas.sampling.candidates import Proposal
from nas.sampling.regression import Array, Regression
from nas.sampling.time_model import TimeModel
from nas.stats.fronts import is_front
from nas.storage.studies.points import objective_values
from nas.storage.studies.settings import Limits, Objective

MIN_DISTANCE = 0.5
_COST_SAMPLES = 4096
_COST_MARGIN = math.log(1.5)


class Observation(NamedTuple):
    proposal: Proposal
    state: TrialState
    error: float | None
    latency: float | None
    seconds: float | None


class ExpectedImprovement:
    """Scores proposals by the logarithm of their expected gain in hypervolume per second."""

    def __init__(
        self,
        observations: list[Observation],
        typical: list[Proposal],
        costs: Sequence[Objective],
        limits: Limits,
        guessing_error: float,
        random: Random,
    ) -> None:
        self._costs, self._limits, self._guessing_error = costs, limits, guessing_error
        self._random = np.random.default_rng(random.getrandbits(32))
        timed = [(other.proposal, other.latency) for other in observations if other.latency]
        self._latency, self._knows_latency = TimeModel(timed), bool(timed)
        self._seconds = TimeModel([(other.proposal, other.seconds) for other in observations if other.seconds])
        # What other workers are training, and what has failed, is not worth training a near copy of.
        self._avoided = [
            other.proposal.features for other in observations if other.state in (TrialState.RUNNING, TrialState.FAIL)
        ]
        self._errors, self.front_params = None, []
        trained = [other for other in observations if other.error is not None]
        if len(trained) < 2:
            return
        errors = np.clip([other.error or 0 for other in trained], 0.1, guessing_error)
        self._errors = Regression(np.array([other.proposal.features for other in trained]), np.log(errors), 0.1)

        # The front is that of the modelled errors, so a lucky seed does not hide the region behind it.
        # Running trials count as if they had come out as expected.
        known = [
            other.proposal for other in observations if other.error is not None or other.state == TrialState.RUNNING
        ]
        known_costs, excess = self._log_costs(known)
        rows = np.column_stack([self._error_of(known)[0], known_costs])
        rows[excess > 0, 0] = guessing_error
        order = sorted(np.flatnonzero(is_front(rows)), key=lambda index: rows[index, 0])
        self._front = rows[order]
        self.front_params = [known[index].params for index in order if known[index].params]

        spanned = np.vstack([known_costs, self._log_costs(typical)[0]])
        highest = np.log([limits.given.get(cost, np.inf) for cost in costs])
        high = np.minimum(spanned.max(0) + _COST_MARGIN, highest)
        self._samples = self._random.uniform(
            np.minimum(spanned.min(0), high) - _COST_MARGIN, high, (_COST_SAMPLES, len(costs))
        )
        covered = np.column_stack([_covers(self._front[:, 1:], self._samples).T, np.ones(_COST_SAMPLES, bool)])
        self._levels = np.append(self._front[:, 0].clip(max=guessing_error), guessing_error)
        self._level_of_sample = np.eye(len(self._levels), dtype=np.float32)[covered.argmax(1)]

    def score(self, proposals: list[Proposal]) -> Array:
        costs, excess = self._log_costs(proposals)
        if self._errors is None:
            log_gain = self._random.gumbel(size=len(proposals))  # Draws in proportion to cheapness.
        else:
            # With exact costs, the gain is the expected improvement on the front's error, summed over
            # all budgets that can afford the proposal.
            mean, deviation = (part[:, None] for part in self._error_of(proposals))
            z = (self._levels - mean) / deviation
            improvement = deviation * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
            budgets = _covers(costs, self._samples).astype(np.float32) @ self._level_of_sample
            log_gain = np.log((budgets * improvement).sum(1).clip(1e-30))
        scores = log_gain - np.log(self._seconds.predict(proposals))
        if self._avoided:
            nearest = cdist([proposal.features for proposal in proposals], self._avoided).min(1)
            scores -= 100 * (1 - nearest / MIN_DISTANCE).clip(0)
        return np.asarray(np.where(excess > 0, -1e3 * (1 + excess), scores))

    def _error_of(self, proposals: list[Proposal]) -> tuple[Array, Array]:
        assert self._errors is not None
        mean, deviation = self._errors.predict(np.array([proposal.features for proposal in proposals]))
        return np.exp(mean), np.exp(mean) * deviation

    def _log_costs(self, proposals: list[Proposal]) -> tuple[Array, Array]:
        """The objectives but for the error, and the excess over the limits."""
        rows = [
            objective_values(proposal.candidate.costs, latency=latency)
            for proposal, latency in zip(proposals, self._latency.predict(proposals), strict=True)
        ]
        excess = [self._limits.excess(row if self._knows_latency else row | {"latency": None}) for row in rows]
        return np.log(np.array([[row[cost] for cost in self._costs] for row in rows], float)), np.array(excess)


def _covers(costs: Array, budgets: Array) -> NDArray[np.bool_]:
    """For each row of costs and each budget, whether the budget affords it."""
    affords = np.ones((len(costs), len(budgets)), bool)
    for column in range(costs.shape[1]):
        affords &= costs[:, column, None] <= budgets[:, column]
    return affords
