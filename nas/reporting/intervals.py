"""Intervals as a report states them: within 0 and 100%, and never of no width."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nas.stats.comparison import RISK, Difference, Test, mean_error, paired_difference
from nas.stats.scores import Score


class MeanError(NamedTuple):
    error: float
    margin: float | None = None
    """Half the width of its 95% interval. None with a single seed."""

    @classmethod
    def of(cls, scores: Sequence[Score]) -> MeanError:
        error, margin = mean_error(scores)
        return cls(error, _unseen_share(scores[0], RISK / 2) if margin == 0 else margin)

    @property
    def low(self) -> float | None:
        return None if self.margin is None else max(0, self.error - self.margin)

    @property
    def high(self) -> float | None:
        return None if self.margin is None else min(100, self.error + self.margin)


def difference_between(ours: Mapping[int, Score], theirs: Mapping[int, Score], test: Test) -> Difference | None:
    """Scores by seed, on the same images. None unless they share a seed."""
    gap = paired_difference(ours, theirs, test)
    if gap is None or gap.low is None or gap.low != gap.high:
        return gap
    below, above = (_unseen_share(next(iter(ours.values())), risk) for risk in test.risks(gap.seeds))
    return Difference(gap.mean, gap.seeds, gap.mean - below, gap.mean + above)


def _unseen_share(like: Score, risk: float) -> float:
    """In percent: how common a kind of image can be, and still be missing from all that were scored.

    Seeds that make no mistake show no noise, but prove no more than this.
    """
    return float(100 * (1 - risk ** (1 / like.sources)))
