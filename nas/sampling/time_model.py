"""From the timed candidates to a guess at any one's time."""

from collections.abc import Sequence

import numpy as np

from nas.sampling.candidates import Proposal
from nas.sampling.features import rough_work
from nas.sampling.regression import Array, Regression


class TimeModel:
    """Latency or training time: a guess from the counted costs, corrected by the times measured so far."""

    def __init__(self, measured: Sequence[tuple[Proposal, float]]) -> None:
        self._regression = None
        if measured:
            proposals, times = zip(*measured, strict=True)
            self._regression = Regression(_rows(proposals), np.log(times) - _guesses(proposals), prior_scale=0.15)

    def predict(self, proposals: Sequence[Proposal], optimism: float = 0) -> Array:
        """Lowered by `optimism` standard deviations. With nothing measured, only the proportions mean anything."""
        if self._regression is None:
            return np.exp(_guesses(proposals))
        mean, deviation = self._regression.predict(_rows(proposals))
        return np.asarray(np.exp(_guesses(proposals) + mean - optimism * deviation))


def _rows(proposals: Sequence[Proposal]) -> Array:
    return np.array([proposal.features for proposal in proposals])


def _guesses(proposals: Sequence[Proposal]) -> Array:
    return np.array([rough_work(proposal.candidate.costs) for proposal in proposals])
