"""Runs under equal conditions, compared on their paired seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median

from nas.comparison import Comparison, Difference
from nas.runs.result import RunResult
from nas.study.snapshot import Study


@dataclass(frozen=True)
class Retrained:
    """One network's runs. The difference is from the first network's error."""

    runs: tuple[RunResult, ...]
    error: float
    margin: float | None
    difference: Difference | None
    latency: float | None
    """In the setup of the first network's first run, if this one was timed there."""

    @property
    def first(self) -> RunResult:
        return self.runs[0]


def compare_runs(runs: Sequence[RunResult]) -> list[Retrained]:
    by_name = defaultdict(list)
    for run in runs:
        by_name[run.name, run.key].append(run)
    # By key, as one architecture under two names is no second sample of the noise.
    scores = {key: {run.seed: run.score for run in runs if run.key == key} for _, key in by_name}
    comparison, base = Comparison(scores, comparisons=len(scores) - 1), runs[0].key
    compared = []
    for index, ((_, key), own) in enumerate(by_name.items()):
        difference = comparison.difference(key, base) if index else None
        latencies = [run.latency_ms for run in own if run.latency_setup == runs[0].latency_setup]
        latency = median(latencies) if latencies else None
        compared.append(Retrained(tuple(own), comparison.mean(key), comparison.margin(key), difference, latency))
    return compared


def retrained_groups(study: Study) -> list[list[Retrained]]:
    """One for each set of conditions: test errors first, and longer trainings first. Pins lead each."""
    pins = [pin.key for pin in study.settings.pins]
    groups = defaultdict(list)
    pins_first = sorted(study.runs, key=lambda run: pins.index(run.key) if run.key in pins else len(pins))
    for run in sorted(pins_first, key=lambda run: (run.split, -run.epochs)):
        groups[run.conditions, run.data.fingerprint, run.scored_on].append(run)
    return [compare_runs(runs) for runs in groups.values()]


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
