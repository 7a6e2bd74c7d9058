"""What training a proposal is worth: its expected gain in hypervolume, where a user would choose."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from optuna.trial import TrialState
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, ndtr

from nas.sampling.aims import costs_that_count
from nas.sampling.candidates import Proposal
from nas.sampling.error_model import ErrorModel
from nas.sampling.features import rough_work
from nas.sampling.regression import Array
from nas.sampling.time_model import TimeModel
from nas.stats.fronts import is_front, useless_above
from nas.storage.studies.points import objective_values
from nas.storage.studies.settings import Limits, Objective

MIN_DISTANCE = 0.5
BAND = math.log(1.06)
"""Costs this close are one to a user."""
_COST_SAMPLES = 4096
_COST_MARGIN = math.log(1.5)
_WORK_POWER = 0.5
"""Gain per second, a power of 1, keeps a search among its cheapest networks."""
_USELESS_POWER = 8
_SHARE_OF_BAND = 0.1
_FIRST_TRIALS = 15


class Observation(NamedTuple):
    proposal: Proposal
    state: TrialState
    errors: tuple[float, ...]
    """From the first rung up."""
    latency: float | None


class ExpectedImprovement:
    """Scores proposals on a log scale. Nothing in it depends on a clock, unless latency is an objective or a limit."""

    def __init__(
        self,
        observations: list[Observation],
        typical: list[Proposal],
        costs: Sequence[Objective],
        limits: Limits,
        guessing_error: float,
        random: Random,
    ) -> None:
        self._costs, self._limits, self._random = costs, limits, np.random.default_rng(random.getrandbits(32))
        timed = [(other.proposal, other.latency) for other in observations if other.latency]
        self._latency, self._knows_latency = TimeModel(timed), bool(timed)
        # What other workers are training, and what has failed, is not worth training a near copy of.
        unfinished = (TrialState.RUNNING, TrialState.FAIL)
        self._avoided = [other.proposal.features for other in observations if other.state in unfinished]
        known = [other.proposal for other in observations if other.errors or other.state == TrialState.RUNNING]
        self._tried = np.sort([math.log(proposal.candidate.costs.macs) for proposal in known])
        self._errors, self.front_params = None, []
        trained = [other for other in observations if other.errors]
        if len(trained) < 2:
            return
        features = np.array([other.proposal.features for other in trained])
        self._errors = ErrorModel(features, [other.errors for other in trained], guessing_error)
        is_allowed = self._log_costs([other.proposal for other in trained])[1] == 0
        firsts = np.array([other.errors[0] for other in trained])
        self._useless = useless_above(float(firsts.min(initial=guessing_error, where=is_allowed)))

        # The front is that of the modelled errors, so a lucky seed does not hide the region behind it.
        # Running trials count as if they had come out as expected.
        known_costs, excess = self._log_costs(known)
        rows = np.column_stack([self._errors.predict(_features(known))[0], known_costs])
        rows[excess > 0, 0] = guessing_error
        order = sorted(np.flatnonzero(is_front(rows)), key=lambda index: rows[index, 0])
        front = rows[order]
        self.front_params = [known[index].params for index in order if known[index].params]
        worst = min(guessing_error, (front[0, 0] + useless_above(front[0, 0])) / 2)

        spanned = np.vstack([known_costs, self._log_costs(typical)[0]])
        high = np.minimum(spanned.max(0) + _COST_MARGIN, np.log([limits.given.get(cost, np.inf) for cost in costs]))
        self._budgets = self._random.uniform(
            np.minimum(spanned.min(0), high) - _COST_MARGIN, high, (_COST_SAMPLES, len(costs))
        )
        counting = costs_that_count(("error", *costs), limits, len(observations) - 1, _FIRST_TRIALS)
        self._budgets[:, [place for place in range(len(costs)) if place not in counting]] = np.inf
        self._wants_best = bool(limits.given) and not counting
        covered = np.column_stack([_covers(front[:, 1:], self._budgets).T, np.ones(_COST_SAMPLES, bool)])
        self._levels = np.append(front[:, 0], worst).clip(max=worst)
        self._level_of_budget = np.eye(len(self._levels), dtype=np.float32)[covered.argmax(1)]

    def score(self, proposals: list[Proposal]) -> Array:
        costs, excess = self._log_costs(proposals)
        scores = self._log_gain(proposals, costs)
        if self._avoided:
            scores -= 100 * (1 - cdist(_features(proposals), self._avoided).min(1) / MIN_DISTANCE).clip(0)
        macs = np.log([proposal.candidate.costs.macs for proposal in proposals])
        neighbours = np.searchsorted(self._tried, macs + BAND, "right") - np.searchsorted(self._tried, macs - BAND)
        scores -= 200 * (neighbours >= max(4, 1 + _SHARE_OF_BAND * len(self._tried)))
        return np.asarray(np.where(excess > 0, -1e3 * (1 + excess), scores))

    def _log_gain(self, proposals: list[Proposal], costs: Array) -> Array:
        if self._errors is None:
            return self._random.gumbel(size=len(proposals))
        # With exact costs, the gain is the expected improvement on the front's error, summed over
        # all budgets that can afford the proposal.
        mean, deviation = (part[:, None] for part in self._errors.predict(_features(proposals)))
        z = (self._levels - mean) / deviation
        improvement = deviation * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
        budgets = _covers(costs, self._budgets).astype(np.float32) @ self._level_of_budget
        first, doubt = self._errors.predict(_features(proposals), first_rung=True)
        is_useful = _USELESS_POWER * log_ndtr(np.log(self._useless / first) * first / doubt)
        work = 0 if self._wants_best else _WORK_POWER * np.array([rough_work(p.candidate.costs) for p in proposals])
        return np.asarray(np.log((budgets * improvement).sum(1).clip(1e-30)) + is_useful.clip(-50) - work)

    def _log_costs(self, proposals: list[Proposal]) -> tuple[Array, Array]:
        """The objectives but for the error, and the excess over the limits."""
        rows = [
            objective_values(proposal.candidate.costs, latency=latency)
            for proposal, latency in zip(proposals, self._latency.predict(proposals), strict=True)
        ]
        excess = [self._limits.excess(row if self._knows_latency else row | {"latency": None}) for row in rows]
        return np.log(np.array([[row[cost] for cost in self._costs] for row in rows], float)), np.array(excess)


def _features(proposals: list[Proposal]) -> Array:
    return np.array([proposal.features for proposal in proposals])


def _covers(costs: Array, budgets: Array) -> NDArray[np.bool_]:
    """For each row of costs and each budget, whether the budget affords it."""
    affords = np.ones((len(costs), len(budgets)), bool)
    for column in range(costs.shape[1]):
        affords &= costs[:, column, None] <= budgets[:, column]
    return affords
