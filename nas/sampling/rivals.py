"""The networks to set against the pins, and the one to recommend. Only the selecting split has a say in a rival."""

import math
from collections.abc import Sequence
from statistics import mean
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr

from nas.sampling.error_model import ErrorModel
from nas.sampling.features import features
from nas.sampling.regression import Array
from nas.stats.comparison import VERDICT_RISK, Noise, Test
from nas.stats.fronts import knee
from nas.stats.scores import Score
from nas.storage.studies.points import Point, matrix, useful
from nas.storage.studies.snapshot import Study
from nas.system.wording import short_count

Pick = Literal["recommended", "best", "knee", "fastest"]

MIN_GAIN = 1.05
RANKED_TRIALS = 3
"""How many of the search's own networks are ranked with the pins. Each further one widens all intervals."""
_LIKELY = 0.7
_USUAL_SEEDS = 5
_MIN_MODELLED, _MAX_MODELLED = 15, 200
_SEED_NOISE, _IMAGE_NOISE = 0.8, 0.3
"""In standard errors of the error on so many images: one network's from seed to seed, and a pair's from the split."""


class Recommendation(NamedTuple):
    point: Point
    reason: str


def recommend(study: Study) -> Recommendation | None:
    if not (front := study.front):
        return None
    best, settings = front[0], study.settings
    if settings.at_macs and settings.objectives == ("error",) and (first := _first_ranked(study, best.rung)):
        within = f" within {settings.limits.label}" * bool(settings.limits.given)
        return Recommendation(first, f"it ranks first{within} at {short_count(settings.at_macs)} MACs")
    if settings.limits.given:
        among = ", of those that the search trained longest" * bool(settings.higher_rungs)
        return Recommendation(best, f"it is the most accurate network within {settings.limits.label}{among}")
    if settings.objectives == ("error",):
        cost = f" at {short_count(settings.at_macs)} MACs" if settings.at_macs else ""
        return Recommendation(best, f"it had the search's lowest error{cost}")
    near = [point for point in front if point.known_error <= best.known_error + settings.margin]
    chosen, within = min(near, key=study.cost_of), f"within {settings.margin_label}"
    if chosen is best:
        return Recommendation(best, f"it is the most accurate network, and no {settings.cheaper} one is {within} of it")
    gain = settings.gain_label(study.cost_of(best) / study.cost_of(chosen))
    return Recommendation(
        chosen,
        f"it is the {settings.cheapest} network {within} of the most accurate, and {gain} that one, {best.label}",
    )


def by_confirmed_error(study: Study, rung: int) -> dict[Point, dict[int, Score]]:
    """The networks with two or more fresh seeds at a rung, from the lowest mean error up, with their scores."""
    scores = study.confirmed_scores(rung)
    confirmed = [(point, own) for point in study.points_at(rung) if len(own := scores.get(point.key, {})) > 1]
    return dict(sorted(confirmed, key=lambda pair: mean(score.error for score in pair[1].values())))


def _first_ranked(study: Study, rung: int) -> Point | None:
    """Several fresh seeds say more than the search's one."""
    ranked = [point for point in by_confirmed_error(study, rung) if not study.exclusion(point)]
    return ranked[0] if len(ranked) > 1 else None


def pick(study: Study, which: Pick) -> Point:
    """For a study that has a front."""
    front = useful(study.front)
    if which == "recommended" and (recommended := recommend(study)):
        return recommended.point
    if which == "fastest":
        return min(front, key=lambda point: point.latency or np.inf)
    return front[knee(matrix(front, study.settings.objectives))] if which == "knee" else front[0]


def verdict_test(study: Study, planned_seeds: int) -> Test:
    return Test(VERDICT_RISK / max(1, len({pin.key for pin in study.settings.pins})), planned_seeds, is_symmetric=False)


def cheaper_than(study: Study, pin: Point) -> list[Point]:
    """The searched networks at the pin's rung that could be its rival. Its twin never is, nor any at one cost."""
    if study.settings.at_macs:
        return []
    others = (p for p in study.points_at(pin.rung) if not p.pinned and not study.exclusion(p))
    cheaper = (point for point in others if MIN_GAIN * study.cost_of(point) <= study.cost_of(pin) < math.inf)
    return [point for point in cheaper if point.architecture.twin_key != pin.architecture.twin_key]


def nominate(study: Study, pin: Point, among: Sequence[Point] | None = None) -> Point | None:
    """The cheapest that is likely to match the pin. If none is, the one whose chance is worth most."""
    score = pin.outcome and pin.outcome.score
    if not score or not (rivals := cheaper_than(study, pin) if among is None else among):
        return None
    error = min(max(score.error, 1), 99)
    unit = math.sqrt(error * (100 - error) / (score.group_numbers().max() + 1))
    errors, doubts = _expected_errors(study, [pin, *rivals], _SEED_NOISE * unit)
    noise = Noise(2 * (_SEED_NOISE * unit) ** 2, (_IMAGE_NOISE * unit) ** 2, 1000)
    seeds = max(study.settings.planned_seeds or 0, _USUAL_SEEDS)
    room = study.settings.margin - noise.reach(seeds, verdict_test(study, seeds).risks(seeds)[1])
    spread = np.sqrt(doubts[0] ** 2 + doubts[1:] ** 2 + noise.seed_variance / seeds + noise.image_variance)
    chances = ndtr((room - (errors[1:] - errors[0])) / spread)
    gains = np.log([study.cost_of(pin) / study.cost_of(rival) for rival in rivals])
    if (chances >= _LIKELY).any():
        return rivals[int(np.argmax(np.where(chances >= _LIKELY, gains, -np.inf)))]
    return rivals[int(np.lexsort((errors[1:], -chances * gains))[0])]


def to_confirm(study: Study) -> list[Point]:
    """Each pin and its rival at the pin's rung, or those to be ranked. And the recommended network at its own."""
    pins = [point for point in study.points if point.pinned and point.error is not None]
    if study.settings.at_macs:
        compared = _to_rank(study, pins)
    else:
        compared = [point for pin in pins for point in (pin, nominate(study, pin)) if point]
    recommended = recommend(study)
    return list(dict.fromkeys([*compared, *([recommended.point] if recommended else [])]))


def _to_rank(study: Study, pins: Sequence[Point]) -> list[Point]:
    """The pins and the search's most accurate networks, at the highest rung that all pins have reached."""
    rung = min((point.rung for point in pins or study.front), default=0)
    trained = [point for point in study.points_at(rung) if point.error is not None]
    searched = (point for point in trained if not point.pinned and not study.exclusion(point))
    best = sorted(searched, key=lambda point: point.known_error)[:RANKED_TRIALS]
    return [point for point in trained if point.pinned] + best


def _expected_errors(study: Study, points: list[Point], seed_noise: float) -> tuple[Array, Array]:
    """With their deviations. The best of many results is partly lucky, so a model tempers it."""
    errors, doubts = np.array([point.known_error for point in points]), np.full(len(points), seed_noise)
    trained = [
        point for point in study.points_at(points[0].rung) if point.error is not None and point.architecture.blocks
    ]
    if len(trained) < _MIN_MODELLED:
        return errors, doubts
    nearest = sorted(trained, key=lambda point: (point is not points[0], abs(point.known_error - errors[0])))[
        :_MAX_MODELLED
    ]
    model = ErrorModel(_features(nearest), [(point.known_error,) for point in nearest], study.settings.guessing_error)
    rows = np.flatnonzero(np.isin([point.key for point in points], [point.key for point in nearest]))
    errors[rows], doubts[rows] = model.predict(_features([points[row] for row in rows]))
    return errors, doubts


def _features(points: Sequence[Point]) -> Array:
    return np.array([features(point.trial.candidate.architecture, point.trial.candidate.costs) for point in points])
