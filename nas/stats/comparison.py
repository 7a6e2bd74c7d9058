"""How much higher one network's error could be than another's, given the noise of seeds and of a finite set of images.

Each pair has its own variance: pooling those of unlike networks makes claims about the noisy ones too bold.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from nas.stats.scores import Score, image_weights

RISK = 0.05
"""Of any false claim in one report, or in one table of a retraining. A report shares it out as follows."""
VERDICT_RISK, RETRAINED_RISK, EFFECT_RISK = 0.036, 0.009, 0.005
MAX_SEEDS = 100
POWER = 0.8

_PLANNED_SHARE = 0.8
_UPPER_SHARE = 0.75


@dataclass(frozen=True)
class Test:
    """The risk that one comparison may take, however often it is looked at as seeds are added."""

    __test__ = False

    risk: float
    planned_seeds: int
    is_symmetric: bool = True
    """If not, most of the risk goes to the upper bound, which is the one that a verdict states."""

    def risks(self, seeds: int) -> tuple[float, float]:
        """Below and above. The planned number of seeds gets most, and each other number less the further off it is."""
        others = {
            count: (count - self.planned_seeds) ** -2
            for count in range(2, MAX_SEEDS + 1)
            if count != self.planned_seeds
        }
        share = (1 - _PLANNED_SHARE) * others[seeds] / sum(others.values()) if seeds in others else _PLANNED_SHARE
        upper = 0.5 if self.is_symmetric else _UPPER_SHARE
        return self.risk * share * (1 - upper), self.risk * share * upper


@dataclass(frozen=True)
class Noise:
    """Of an error, or of a difference between two, in points."""

    seed_variance: float
    image_variance: float
    image_freedom: int

    def reach(self, seeds: int, risk: float) -> float:
        """Each part with its own quantile. Satterthwaite's rule is too bold when two seeds agree by luck."""
        parts = (self.seed_variance / seeds, seeds - 1), (self.image_variance, self.image_freedom)
        return math.sqrt(sum(stdtrit(freedom, 1 - risk) ** 2 * variance for variance, freedom in parts))


@dataclass(frozen=True)
class Difference:
    """One network's error minus another's, in points, on the seeds that both have."""

    mean: float
    seeds: int
    low: float | None = None
    high: float | None = None
    """Both are None with a single seed, which says nothing about noise."""
    noise: Noise | None = None

    @property
    def is_clear(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high

    def seeds_to_bound(self, limit: float, test: Test) -> int | None:
        """How many would bring the upper bound within `limit` four times in five. None where no number would."""
        if self.noise is None:
            return None
        # The seeds so far may have understated both the difference and its noise.
        doubt = float(stdtrit(self.seeds - 1, POWER))
        noise = replace(self.noise, seed_variance=self.noise.seed_variance * (1 + 2 / (self.seeds - 1)))
        for count in range(self.seeds + 1, MAX_SEEDS + 1):
            drift = doubt * math.sqrt(noise.seed_variance * (1 / self.seeds - 1 / count))
            if self.mean + drift + noise.reach(count, test.risks(count)[1]) <= limit:
                return count
        return None


def paired_difference(ours: Mapping[int, Score], theirs: Mapping[int, Score], test: Test) -> Difference | None:
    """Scores by seed, on the same images. None unless they share a seed."""
    if not (seeds := sorted(ours.keys() & theirs.keys())[:MAX_SEEDS]):
        return None
    gaps = np.array([ours[seed].error - theirs[seed].error for seed in seeds])
    if len(seeds) < 2:
        return Difference(float(gaps[0]), 1)
    by_image = np.array([ours[seed].wrong().astype(float) - theirs[seed].wrong() for seed in seeds])
    low, high = -100.0, 100.0
    # What the planned seeds have shown still holds when more are added.
    for count in sorted({min(max(2, test.planned_seeds), len(seeds)), len(seeds)}):
        noise, mean = _noise(gaps[:count], by_image[:count], ours[seeds[0]]), float(gaps[:count].mean())
        below, above = (noise.reach(count, risk) for risk in test.risks(count))
        low, high = max(low, mean - below), min(high, mean + above)
    return Difference(mean, len(seeds), min(low, mean), max(high, mean), noise)


def mean_error(scores: Sequence[Score]) -> tuple[float, float | None]:
    """With half the width of its own 95% interval, which describes one network and claims nothing about others."""
    errors = np.array([score.error for score in scores])
    if len(scores) < 2:
        return float(errors[0]), None
    noise = _noise(errors, np.array([score.wrong() for score in scores], float), scores[0])
    return float(errors.mean()), noise.reach(len(scores), RISK / 2)


def _noise(by_seed: NDArray[np.float64], by_seed_and_image: NDArray[np.float64], like: Score) -> Noise:
    """What another draw of sources would change, however many seeds were run, is the covariance between seeds."""
    weights, groups = image_weights(like.counts, like.balanced), like.group_numbers()
    deviations = 100 * weights * (by_seed_and_image - (by_seed_and_image @ weights)[:, None])
    by_group = np.array([np.bincount(groups, row) for row in deviations])
    products, freedom = by_group @ by_group.T, max(1, int(groups.max()))
    is_own = np.eye(len(products), dtype=bool)
    shared, own = (float(products[part].mean()) * (1 + 1 / freedom) for part in (~is_own, is_own))
    # Seeds can't agree more closely than the images on which they differ let them, but by luck.
    return Noise(max(float(by_seed.var(ddof=1)), (own - shared) / 4), max(0.0, shared), freedom)
