"""Runs under equal conditions, compared on their paired seeds."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median

from nas.reporting.intervals import MeanError, difference_between
from nas.reporting.names import network_names
from nas.stats.comparison import RETRAINED_RISK, RISK, Difference, Test
from nas.storage.runs.result import RunResult
from nas.storage.studies.snapshot import Study
from search_spaces.outside import Network

Conditions = tuple[str, str, str]
"""Runs may be compared where these are equal."""
Differences = Mapping[tuple[Conditions, str, str], Difference]
"""By their conditions, and the keys of a network and its baseline."""


@dataclass(frozen=True)
class Retrained:
    """One network's runs."""

    runs: tuple[RunResult, ...]
    error: float
    margin: float | None
    differences: tuple[tuple[RunResult, Difference], ...]
    """From each earlier network that is a baseline and shares a seed, given by its first run."""
    latency: float | None
    """In the setup of the first network's first run, if this one was timed there."""

    @property
    def first(self) -> RunResult:
        return self.runs[0]

    @property
    def mean(self) -> MeanError:
        return MeanError(self.error, self.margin)


def compare_runs(
    runs: Sequence[RunResult], pins: Sequence[Network] = (), *, planned_seeds: int = 2, risk: float = RISK
) -> list[Retrained]:
    """The pins among them come first and are the baselines. Without any, the first network is.

    All the differences hold together but for `risk`.
    """
    places = {pin.key: place for place, pin in reversed(list(enumerate(pins)))}
    runs = sorted(runs, key=lambda run: places.get(run.key, len(pins)))
    by_name = defaultdict(list)
    for run in runs:
        by_name[run.name, run.key].append(run)
    networks = list(by_name.values())
    baselines = [own[0] for own in networks if own[0].key in places or own is networks[0]]
    # By key, as one architecture under two names is no second sample of the noise.
    scores = {key: {run.seed: run.score for run in runs if run.key == key} for _, key in by_name}
    test = Test(risk / max(1, sum(min(place, len(baselines)) for place in range(len(networks)))), planned_seeds)
    compared = []
    for place, own in enumerate(networks):
        gaps = ((base, difference_between(scores[own[0].key], scores[base.key], test)) for base in baselines[:place])
        latencies = [run.latency_ms for run in own if run.latency_ms and run.latency_setup == runs[0].latency_setup]
        error, margin = MeanError.of(list(scores[own[0].key].values()))
        differences = tuple((base, gap) for base, gap in gaps if gap)
        compared.append(Retrained(tuple(own), error, margin, differences, median(latencies) if latencies else None))
    return compared


def own_latencies(group: Sequence[Retrained]) -> dict[str, float]:
    return {each.first.key: each.latency for each in group if each.latency}


def conditions_of(run: RunResult) -> Conditions:
    return run.conditions, run.data.fingerprint, run.scored_on


def runs_by_conditions(study: Study) -> list[list[RunResult]]:
    """Test errors first, and longer trainings first. Each run has the name that the report calls its network."""
    groups, names = defaultdict(list), network_names(study) if study.runs else {}
    for run in sorted(study.runs, key=lambda run: (run.split, -run.epochs)):
        groups[conditions_of(run)].append(run.model_copy(update={"name": names[run.key]}))
    return list(groups.values())


def with_differences(networks: Sequence[Retrained], known: Differences) -> list[Retrained]:
    """Those that are `known` for as many seeds take the place of their own, so that one pair has one interval."""

    def chosen(each: Retrained, base: RunResult, own: Difference) -> Difference:
        other = known.get((conditions_of(each.first), each.first.key, base.key))
        return other if other and other.seeds == own.seeds and math.isclose(other.mean, own.mean) else own

    return [
        replace(each, differences=tuple((base, chosen(each, base, gap)) for base, gap in each.differences))
        for each in networks
    ]


def retrained_groups(study: Study, judged: Differences) -> list[list[Retrained]]:
    groups, pins = runs_by_conditions(study), study.settings.pins
    risk = RETRAINED_RISK / max(1, len(groups))
    compared = (compare_runs(runs, pins, planned_seeds=study.planned_run_seeds(runs[0]), risk=risk) for runs in groups)
    return [with_differences(group, judged) for group in compared]


def ranking_agreement(study: Study, group: Sequence[Retrained]) -> str | None:
    """How well the short runs foretold the order of the retrained networks."""
    short = {point.key: point.error for point in study.points_at(0) if point.error is not None}
    known = sorted((each for each in group if each.first.key in short), key=lambda each: each.error)
    pairs = [(a.first, b.first) for a, b in combinations(known, 2) if a.error < b.error]
    if not pairs:
        return None
    by_search = sum(short[better.key] < short[worse.key] for better, worse in pairs)
    by_size = sum(better.params > worse.params for better, worse in pairs)
    return (
        f"The short runs put {by_search} of {len(pairs)} pairs of these networks in the order that retraining did. "
        f"The parameter count alone gets {by_size}, and chance half."
    )
