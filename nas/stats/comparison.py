"""Whether one network's error is lower than another's, beyond the noise of seeds and of a finite set of images."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from nas.stats.scores import Score, image_weights

CONFIDENCE = 0.95
MAX_SEEDS = 100


@dataclass(frozen=True)
class Difference:
    """One network's error minus another's, in points, on the seeds that both have."""

    mean: float
    seeds: int
    margin: float | None
    """Half the width of the interval. None with a single seed, which says nothing about noise."""
    seeds_needed: int | None
    """To settle a difference of this size. None where no practical number would."""

    @property
    def is_clear(self) -> bool:
        return self.margin is not None and abs(self.mean) > self.margin


class Comparison:
    """Scores by network and seed, on the same images, with the variance pooled over all networks."""

    def __init__(self, scores: Mapping[str, Mapping[int, Score]], comparisons: int) -> None:
        self._scores = scores
        self._level = 1 - (1 - CONFIDENCE) / (2 * max(1, comparisons))  # Bonferroni
        cells = [(name, seed, score.error) for name, row in scores.items() for seed, score in row.items()]
        errors = np.array([error for _, _, error in cells])
        networks = np.array([[name == other for other in scores] for name, _, _ in cells], float)
        seeds = np.array([[seed == other for other in {s for _, s, _ in cells}] for _, seed, _ in cells], float)
        self._alone = _residual_variance(networks, errors)
        # What a seed does to all networks alike cancels in their differences.
        self._paired = _residual_variance(np.hstack([networks, seeds]), errors)

    def mean(self, name: str) -> float:
        return float(np.mean([score.error for score in self._scores[name].values()]))

    def margin(self, name: str) -> float | None:
        """Half the width of the interval of one network's mean error."""
        scores = list(self._scores[name].values())
        variance, freedom = self._alone
        if len(scores) < 2:
            return None
        images = _image_variance(np.array([score.wrong() for score in scores], float), scores[0])
        return _margin(variance / len(scores), freedom, images, (1 + CONFIDENCE) / 2)

    def difference(self, name: str, other: str) -> Difference | None:
        """None unless they share a seed."""
        ours, theirs = self._scores.get(name, {}), self._scores.get(other, {})
        if not (seeds := sorted(ours.keys() & theirs.keys())):
            return None
        mean = float(np.mean([ours[seed].error - theirs[seed].error for seed in seeds]))
        if len(seeds) < 2:
            return Difference(mean, 1, None, None)
        by_image = np.array([ours[seed].wrong().astype(float) - theirs[seed].wrong() for seed in seeds])
        images = _image_variance(by_image, ours[seeds[0]])
        variance, freedom = self._paired

        def margin(count: int) -> float:
            gained = (count - len(seeds)) * (len(self._scores) - 1)
            return _margin(2 * variance / count, freedom + gained, images, self._level)

        needed = next((count for count in range(len(seeds), MAX_SEEDS + 1) if margin(count) < abs(mean)), None)
        return Difference(mean, len(seeds), margin(len(seeds)), needed)


def _residual_variance(design: NDArray[np.float64], errors: NDArray[np.float64]) -> tuple[float, int]:
    if not len(errors):
        return 0, 0
    effects, _, rank, _ = np.linalg.lstsq(design, errors)
    freedom = len(errors) - int(rank)
    return float(np.sum((errors - design @ effects) ** 2)) / max(1, freedom), freedom


def _image_variance(by_seed_and_image: NDArray[np.float64], like: Score) -> tuple[float, int]:
    """What another draw of sources would change, however many seeds were run, and its degrees of freedom.

    That is the covariance between different seeds. What varies from seed to seed is counted with the seeds.
    """
    weights = image_weights(like.counts, like.balanced)
    deviations = 100 * weights * (by_seed_and_image - (by_seed_and_image @ weights)[:, None])
    groups = like.group_numbers()
    by_group = np.array([np.bincount(groups, row) for row in deviations])
    products, freedom = by_group @ by_group.T, max(1, int(groups.max()))
    return max(0.0, float(products[~np.eye(len(products), dtype=bool)].mean())) * (1 + 1 / freedom), freedom


def _margin(seed_variance: float, freedom: int, images: tuple[float, int], level: float) -> float:
    """Each part with its own quantile. Satterthwaite's rule is too bold when two seeds agree by luck."""
    parts = (seed_variance, max(1, freedom)), images
    return math.sqrt(sum(stdtrit(degrees, level) ** 2 * variance for variance, degrees in parts))
