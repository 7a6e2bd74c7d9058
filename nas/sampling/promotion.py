"""Which trial climbs to the next rung: successive halving on the hypervolume, without waiting for a rung to fill."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from statistics import median

import numpy as np

from nas.sampling.aims import costs_that_count
from nas.sampling.regression import Array
from nas.sampling.rivals import cheaper_than
from nas.stats.fronts import hypervolume, is_front
from nas.storage.studies.points import Point, matrix, useful
from nas.storage.studies.records import Candidate
from nas.storage.studies.snapshot import Study

_SHARE_POWER = -0.7
"""Of the ratio of two rungs' lengths: three in eight climb to a rung that is four times as long."""
_FIRST_OF_SEVERAL, _LAST_OF_SEVERAL = 0.9, 1.58
"""Make that a third, and then three in five. The front needs many networks at the top, and a middle rung
seldom changes which they are."""
_PATIENCE_POWER = 4
"""Early promotions teach the sampler, but most places are kept for the better networks that come later."""
_BENEFIT_OF_DOUBT = 0.96
_WEIGHT_OF_DOUBT = 0.3
"""Beside what a network adds as measured. With more, near copies of those that have climbed take the places."""
_ERROR_MARGIN, _COST_MARGIN = 1.05, 1.5
_FIRST_CLIMBERS = 6
MAX_PIN_SIZE, _MAX_OUTSIDE_SIZE = 4, 16
_FOREGONE_SHARE, _FOREGONE_POINTS = 0.75, 3


def promoted_share(study: Study, rung: int) -> float:
    """Of the trials at the rung below, how many climb to `rung`."""
    lower, upper = study.settings.ladder[rung - 1 : rung + 1]
    top = len(study.settings.ladder) - 1
    factor = {1: _FIRST_OF_SEVERAL, top: _LAST_OF_SEVERAL}.get(rung, 1) if top > 1 else 1
    return float(min(1, factor * (upper.work / lower.work) ** _SHARE_POWER))


def due_promotions(study: Study, running: Collection[tuple[str, int]], filled: float) -> Iterator[Point]:
    """The points that should climb one rung now, the most urgent first.

    `running` has the key and rung of promotions under way, and `filled` is the share of the trials that have ended.
    """
    for rung in range(1, len(study.settings.ladder)):
        begun = {key for key, own in (*study.promotions, *running) if own == rung}
        below = [point for point in study.points_at(rung - 1) if not point.pinned]
        places = len(below) / max(filled, 1e-9) * promoted_share(study, rung)
        allowed = math.ceil(places) if filled == 1 else math.floor(places * filled**_PATIENCE_POWER)
        climbed = sum(point.key in begun for point in below)
        chosen = None
        for chosen in islice(_most_promising(study, below, begun), max(0, allowed - climbed)):
            yield chosen
        if filled == 1 and not chosen and not any(own == rung for _, own in running):
            yield from (pin for pin in study.points_at(rung - 1) if pin.key not in begun and _pin_climbs(study, pin))
        else:
            ended = sum(not point.pinned for point in study.points_at(rung))
            filled = min(0.99, ended / max(1, places))


def _most_promising(study: Study, points: Sequence[Point], begun: set[str]) -> Iterator[Point]:
    """The most accurate, and then each that adds most to the front of those that have climbed."""
    if not (eligible := useful([point for point in points if not study.exclusion(point)])):
        return
    eligible.sort(key=lambda point: point.known_error)
    settings = study.settings
    values = matrix(eligible, settings.objectives)
    # A reference error far above the front's would give most places to its cheapest end.
    reference = np.array([_ERROR_MARGIN * values[is_front(values), 0].max(), *(_COST_MARGIN * values[:, 1:].max(0))])
    is_taken = np.array([point.key in begun for point in eligible])
    while len(waiting := np.flatnonzero(~is_taken)):
        is_best = values[waiting[0], 0] < values[is_taken, 0].min(initial=np.inf)
        counting = costs_that_count(settings.objectives, settings.limits, int(is_taken.sum()), _FIRST_CLIMBERS)
        place: int | None = 0
        if counting and not is_best:
            columns = [0, *(1 + cost for cost in counting)]
            place = _adding_most(values[waiting][:, columns], values[is_taken][:, columns], reference[columns])
            place = _adding_most(values[waiting], values[is_taken], reference) if place is None else place
        if place is None:
            return
        is_taken[waiting[place]] = True
        yield eligible[waiting[place]]


def _adding_most(waiting: Array, climbed: Array, reference: Array) -> int | None:
    """One seed does not order close networks, so one that is just behind the front may still climb."""
    front, hoped = climbed[is_front(climbed)], waiting * [_BENEFIT_OF_DOUBT, *[1] * (len(reference) - 1)]

    def gain(row: int) -> float:
        measured, at_best = (hypervolume(np.vstack([front, each[row]]), reference) for each in (waiting, hoped))
        return measured + _WEIGHT_OF_DOUBT * at_best

    open_rows = (int(row) for row in np.flatnonzero(is_front(waiting)) if not (front <= hoped[row]).all(1).any())
    return max(open_rows, key=gain, default=None)


def is_too_large_to_climb(study: Study, pin: Candidate, rung: int) -> bool:
    others = [point.trial.candidate.costs.macs for point in study.points_at(rung) if not point.pinned]
    return bool(others) and dwarfs(pin, median(others))


def dwarfs(pin: Candidate, typical_macs: float) -> bool:
    return pin.costs.macs > (MAX_PIN_SIZE if pin.architecture.blocks else _MAX_OUTSIDE_SIZE) * typical_macs


def _pin_climbs(study: Study, pin: Point) -> bool:
    """Unless it is far larger than what the search is about, or a cheaper network is already far ahead.

    A model from outside keeps its own initial weights and so starts slowly. A short training would be unfair to it.
    """
    if not pin.pinned or pin.error is None or is_too_large_to_climb(study, pin.trial.candidate, pin.rung + 1):
        return False
    if not pin.architecture.blocks:
        return True
    far_ahead = min(_FOREGONE_SHARE * pin.error, pin.error - _FOREGONE_POINTS)
    return not any(rival.error is not None and rival.error < far_ahead for rival in cheaper_than(study, pin))
