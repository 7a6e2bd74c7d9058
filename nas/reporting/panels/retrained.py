"""Runs under equal conditions, compared on their paired seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median

from nas.stats.comparison import Comparison, Difference
from nas.storage.runs.result import RunResult
from nas.storage.studies.snapshot import Study
from search_spaces.architecture import Architecture


@dataclass(frozen=True)
class Retrained:
    """One network's runs."""

    runs: tuple[RunResult, ...]
    error: float
    margin: float | None
    differences: tuple[tuple[RunResult, Difference], ...]
    """From each earlier network that is a yardstick and shares a seed, given by its first run."""
    latency: float | None
    """In the setup of the first network's first run, if this one was timed there."""

    @property
    def first(self) -> RunResult:
        return self.runs[0]


def compare_runs(runs: Sequence[RunResult], pins: Sequence[Architecture] = ()) -> list[Retrained]:
    """The pins among them come first and are the baselines. Without any, the first network is."""
    places = {pin.key: place for place, pin in reversed(list(enumerate(pins)))}
    runs = sorted(runs, key=lambda run: places.get(run.key, len(pins)))
    by_name = defaultdict(list)
    for run in runs:
        by_name[run.name, run.key].append(run)
    # By key, as one architecture under two names is no second sample of the noise.
    scores = {key: {run.seed: run.score for run in runs if run.key == key} for _, key in by_name}
    comparison = Comparison(scores, comparisons=len(scores) - 1)
    compared, baselines = [], list[RunResult]()
    for (_, key), own in by_name.items():
        differences = tuple((base, gap) for base in baselines if (gap := comparison.difference(key, base.key)))
        latencies = [run.latency_ms for run in own if run.latency_setup == runs[0].latency_setup]
        latency = median(latencies) if latencies else None
        compared.append(Retrained(tuple(own), comparison.mean(key), comparison.margin(key), differences, latency))
        if key in places or not baselines:
            baselines.append(own[0])
    return compared


def own_latencies(group: Sequence[Retrained]) -> dict[str, float]:
    return {each.first.key: each.latency for each in group if each.latency}


def retrained_groups(study: Study) -> list[list[Retrained]]:
    """One for each set of conditions: test errors first, and longer trainings first."""
    groups = defaultdict(list)
    for run in sorted(study.runs, key=lambda run: (run.split, -run.epochs)):
        groups[run.conditions, run.data.fingerprint, run.scored_on].append(run)
    return [compare_runs(runs, study.settings.pins) for runs in groups.values()]


def ranking_agreement(study: Study, group: Sequence[Retrained]) -> str | None:
    """How well the short runs foretold the order of the retrained networks."""
    short = {point.key: point.error for point in study.points if point.error is not None}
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
