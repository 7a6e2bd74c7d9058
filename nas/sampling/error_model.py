"""From the errors of trained networks, at any rungs, to a guess at any network's error at the highest."""

from collections.abc import Sequence

import numpy as np

from nas.sampling.regression import Array, Regression

_LEAST_ERROR = 0.1
_MIN_RESULTS = 3


class ErrorModel:
    """A Gaussian process on the first rung's log errors, and for each later rung one on what it changes."""

    def __init__(self, features: Array, errors: Sequence[Sequence[float]], ceiling: float) -> None:
        """`errors` has each network's results, from the first rung up as far as it got."""
        self._steps: list[Regression] = []
        for rung in range(max(map(len, errors))):
            reached = [index for index, own in enumerate(errors) if len(own) > rung]
            if rung and len(reached) < _MIN_RESULTS:
                break
            logs = np.log(np.clip([errors[index][rung] for index in reached], _LEAST_ERROR, ceiling))
            self._steps.append(Regression(features[reached], logs - self._log(features[reached])[0], 0.1 / (1 + rung)))

    def predict(self, features: Array, *, first_rung: bool = False) -> tuple[Array, Array]:
        """The mean and the standard deviation, in points, without the noise of a seed."""
        mean, deviation = self._log(features, 1 if first_rung else None)
        return np.exp(mean), np.exp(mean) * deviation

    def _log(self, features: Array, rungs: int | None = None) -> tuple[Array, Array]:
        mean, variance = np.zeros(len(features)), np.zeros(len(features))
        for step in self._steps[:rungs]:
            change, deviation = step.predict(features)
            mean, variance = mean + change, variance + deviation**2
        return mean, np.sqrt(variance)
