"""The recommended network beside each pin, as seen. Only a verdict makes a claim, and its rival may be another."""

import math
from collections.abc import Iterator
from statistics import mean
from typing import NamedTuple

from nas.reporting.observations import observations
from nas.sampling.rivals import recommend
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted


class Gain(NamedTuple):
    pin: Point
    network: Point
    factor: float
    """The pin's cost over the recommended network's."""
    gap: float
    """Its error less the pin's."""
    basis: str


def gains_over_pins(study: Study) -> list[Gain]:
    if study.settings.at_macs or not (recommended := recommend(study)):
        return []
    chosen = recommended.point
    pins = (point for point in study.points if point.pinned and point.error is not None and point.key != chosen.key)
    return [
        Gain(pin, chosen, study.cost_of(pin) / study.cost_of(chosen), *next(_gaps(study, chosen, pin)))
        for pin in pins
        if math.isfinite(study.cost_of(pin))
    ]


def _gaps(study: Study, chosen: Point, pin: Point) -> Iterator[tuple[float, str]]:
    """The best evidence first: longer runs, then fresh seeds, then the search's own errors."""
    rung = min(chosen.rung, pin.rung)
    budget = study.settings.ladder[rung]
    for seen in observations(study, pin.key):
        if seen.first.key == chosen.key and seen.first.epochs > budget.epochs:
            yield seen.gap, f"retrained for {seen.first.length}, {counted(seen.seeds, 'seed')}"
    ours, theirs = (study.confirmed_scores(rung).get(point.key, {}) for point in (chosen, pin))
    if seeds := ours.keys() & theirs.keys():
        gap = mean(ours[seed].error - theirs[seed].error for seed in seeds)
        yield gap, f"{budget.length}, {counted(len(seeds), 'fresh seed')}"
    errors = {point.key: point.known_error for point in study.points_at(rung) if point.key in (chosen.key, pin.key)}
    yield errors[chosen.key] - errors[pin.key], f"{budget.length}, the search's seed"
