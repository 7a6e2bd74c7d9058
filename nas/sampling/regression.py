"""A Gaussian process with a linear trend, a smooth part and noise.

It picks its hyperparameters from a small grid, by one eigendecomposition for each kernel. scikit-learn's
optimises them by gradients, which takes longer than a whole suggestion may at a few hundred trials.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from nas.sampling.features import SIZE_FEATURES

Array = NDArray[np.float64]

_LENGTHS = (2.0, 5.0)
_SMOOTH_WEIGHTS = (0.3, 2.0)
_NOISES = np.geomspace(1e-3, 3, 12)
_MAX_ROWS = 600
_PRIOR_ROWS = 2


class Regression:
    def __init__(self, rows: Array, targets: Array, prior_scale: float) -> None:
        """`prior_scale` is how much the target is expected to move with one feature, before any is seen."""
        rows, targets = rows[-_MAX_ROWS:], targets[-_MAX_ROWS:]
        self._centre, self._offset = rows.mean(0), targets.mean()
        self._rows = rows - self._centre
        fits = []
        for self._shape in product(_LENGTHS, _SMOOTH_WEIGHTS):
            eigenvalues, basis = np.linalg.eigh(self._kernel(self._rows, self._rows))
            projected = basis.T @ (targets - self._offset)
            for noise in _NOISES:
                spectrum = eigenvalues.clip(0) + noise
                count = len(rows) + _PRIOR_ROWS
                variance = (np.sum(projected**2 / spectrum) + _PRIOR_ROWS * prior_scale**2) / count
                deviance = count * np.log(variance) + np.log(spectrum).sum()
                fits.append((deviance, self._shape, variance, spectrum, basis, projected))
        _, self._shape, self._variance, spectrum, basis, projected = min(fits, key=lambda fit: fit[0])
        self._weights = basis @ (projected / spectrum)
        self._whitening = basis / np.sqrt(spectrum)

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the target without its noise."""
        rows = rows - self._centre
        cross = self._kernel(rows, self._rows)
        prior = 1 + self._shape[1] + np.sum(rows * _trend(rows), axis=1)
        left = prior - np.sum((cross @ self._whitening) ** 2, axis=1)
        return self._offset + cross @ self._weights, np.sqrt(self._variance * left.clip(1e-9))

    def _kernel(self, rows: Array, others: Array) -> Array:
        length, weight = self._shape
        distance = np.sqrt(5) * cdist(rows, others) / length
        matern = (1 + distance + distance**2 / 3) * np.exp(-distance)
        return np.asarray(1 + _trend(rows) @ others.T + weight * matern)


def _trend(rows: Array) -> Array:
    return np.asarray(rows * np.where(np.arange(rows.shape[1]) < SIZE_FEATURES, 1, 0.25))
