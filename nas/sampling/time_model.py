"""From the timed candidates to a guess at any one's latency."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from nas.sampling.candidates import Proposal
from nas.sampling.regression import Array, Regression

_USUAL_PRICES = np.log([0.3, 50_000])
"""In MACs, of a byte of memory traffic and of an operation: about ONNX Runtime's, for one image on one thread."""
_PRICE_DOUBT, _TIMING_DOUBT = 1.5, 0.08
"""Standard deviations, on a log scale: of another setup's prices, and of a latency about the sum of its costs."""


class TimeModel:
    """Arithmetic, memory traffic and operations, at prices fitted to the timings. A regression learns the rest.

    Separable layers, joins and depth add traffic and operations rather than MACs, so a few timings price them all.
    """

    def __init__(self, measured: Sequence[tuple[Proposal, float]]) -> None:
        self._prices, self._regression = _USUAL_PRICES, None
        if measured:
            proposals, times = zip(*measured, strict=True)
            counts, logs = _counts(proposals), np.log(times)
            self._prices = least_squares(_misfit, _USUAL_PRICES, args=(counts, logs)).x
            self._regression = Regression(_rows(proposals), logs - _log_cost(counts, self._prices), prior_scale=0.15)

    def predict(self, proposals: Sequence[Proposal], optimism: float = 0) -> Array:
        """Lowered by `optimism` standard deviations. With nothing measured, only the proportions mean anything."""
        guesses = _log_cost(_counts(proposals), self._prices)
        if self._regression is None:
            return np.exp(guesses)
        mean, deviation = self._regression.predict(_rows(proposals))
        return np.asarray(np.exp(guesses + mean - optimism * deviation))


def _misfit(prices: Array, counts: Array, log_times: Array) -> Array:
    misses = log_times - _log_cost(counts, prices)
    return np.concatenate([(misses - misses.mean()) / _TIMING_DOUBT, (prices - _USUAL_PRICES) / _PRICE_DOUBT])


def _log_cost(counts: Array, prices: Array) -> Array:
    return np.asarray(np.log(counts @ [1, *np.exp(prices)]))


def _counts(proposals: Sequence[Proposal]) -> Array:
    costs = (proposal.candidate.costs for proposal in proposals)
    return np.array([(each.macs, each.traffic_bytes, each.operations) for each in costs], float)


def _rows(proposals: Sequence[Proposal]) -> Array:
    return np.array([proposal.features for proposal in proposals])
