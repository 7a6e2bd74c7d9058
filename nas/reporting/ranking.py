"""The networks of a study at one cost, from the lowest error up, and how far each could be behind the best.

The search only nominates them. Their errors are from fresh seeds and the confirming split. The intervals are Edwards
and Hsu's comparisons with the best: all of them hold if those against the one truly best network do. So the risk is
shared among one comparison for each other network, and not among all pairs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from statistics import mean

from nas.reporting.figures.network import JOIN_WORDS
from nas.reporting.intervals import difference_between
from nas.reporting.names import family_name, rule_settings
from nas.sampling.rivals import by_confirmed_error
from nas.stats.comparison import VERDICT_RISK, Test
from nas.stats.scores import Score
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study
from search_spaces.space import Space
from search_spaces.wiring import count_links

_UNBOUNDED = (-100.0, 100.0)

_Scores = Mapping[int, Score]


@dataclass(frozen=True)
class RankedRow:
    rank: int
    point: Point
    """At the rung that all rows share."""
    wiring: str
    """Such as "parity wiring, 84 links, concatenated"."""
    seeds: int
    error: float
    """The mean over those seeds, in percent."""
    behind: float
    """The points by which that is above the first row's."""
    low: float
    high: float
    """The points by which its true error is above the lowest true error of all rows: at least, and at most."""

    @property
    def could_be_best(self) -> bool:
        return self.low == 0


def rank_networks(study: Study) -> list[RankedRow]:
    """Empty without `--at-macs`, and until two networks have two fresh seeds each at one rung.

    It takes the risk that verdicts take in other studies. Such a study has no rivals, and so makes none.
    """
    if not study.settings.at_macs:
        return []
    for rung in reversed(range(len(study.settings.ladder))):
        if len(confirmed := by_confirmed_error(study, rung)) > 1:
            test = Test(VERDICT_RISK / (len(confirmed) - 1), study.settings.planned_seeds or 2)
            return _rows(study.settings.space, confirmed, test)
    return []


def _rows(space: Space, scores: Mapping[Point, _Scores], test: Test) -> list[RankedRow]:
    errors = {point: mean(score.error for score in own.values()) for point, own in scores.items()}
    points, intervals = list(scores), _intervals(scores, test)
    unbeaten = [point for point in points if all(intervals[point, other][0] <= 0 for other in points)]
    rows = []
    for rank, point in enumerate(points, 1):
        # Rows with different seeds can be in another order than their pairs say, so the first always counts.
        lows, highs = zip(*(intervals[point, best] for best in (points[0], *unbeaten)), strict=True)
        behind = errors[point] - errors[points[0]]
        low, high = max(0.0, min(behind, *lows)), max(behind, *highs)
        wiring = _describe_wiring(space, point)
        rows.append(RankedRow(rank, point, wiring, len(scores[point]), errors[point], behind, low, high))
    return rows


def _intervals(scores: Mapping[Point, _Scores], test: Test) -> dict[tuple[Point, Point], tuple[float, float]]:
    """For each one's error less each other's."""
    intervals = {(point, point): (0.0, 0.0) for point in scores}
    for one, other in combinations(scores, 2):
        low, high = _UNBOUNDED
        difference = difference_between(scores[one], scores[other], test)
        if difference and difference.low is not None and difference.high is not None:
            low, high = difference.low, difference.high
        intervals |= {(one, other): (low, high), (other, one): (-high, -low)}
    return intervals


def _describe_wiring(space: Space, point: Point) -> str:
    if not (network := point.architecture).blocks:
        return "from outside"
    joins = dict.fromkeys(JOIN_WORDS[block.join] for block in network.blocks if max(map(len, block.sources)) > 1)
    rule, *others = set(rule_settings(space, point))
    name = rule if rule and not others else f"{family_name(space, network)} wiring"
    links = sum(count_links(block.sources) for block in network.blocks)
    return ", ".join([name, f"{links} links", *joins])
