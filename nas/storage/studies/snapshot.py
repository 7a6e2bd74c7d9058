"""A study as it stood when it was read, and what follows from it. All output derives from this."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from nas.data.description import DataInfo
from nas.stats.scores import Score
from nas.storage.runs.result import RunResult
from nas.storage.studies.location import Location
from nas.storage.studies.points import Point, front_of
from nas.storage.studies.records import (
    ConfirmationRecord,
    PromotionRecord,
    Record,
    RunRecord,
    SplitsRecord,
    TimingRecord,
    Trial,
)
from nas.storage.studies.settings import StudySettings
from nas.timing.setup import Setup, Timing
from search_spaces.errors import InputError
from search_spaces.outside import Network
from search_spaces.presets import name_from_key


@dataclass(frozen=True)
class Study:
    location: Location
    settings: StudySettings
    attempts: list[Trial]
    """All of Optuna's trials: rejected candidates too, and each try of a pin."""
    records: list[Record]

    @cached_property
    def trials(self) -> list[Trial]:
        """The last attempt at each architecture."""
        last = {trial.candidate.key: trial for trial in self.attempts}
        return sorted((trial for trial in last.values() if trial.state != "rejected"), key=lambda t: t.number)

    @cached_property
    def splits(self) -> SplitsRecord | None:
        return next((record for record in self.records if isinstance(record, SplitsRecord)), None)

    @cached_property
    def timings(self) -> list[TimingRecord]:
        """Without those that have been replaced."""
        records = (record for record in self.records if isinstance(record, TimingRecord))
        return [record for record in records if record.generation == self.timing_generations[record.setup]]

    @cached_property
    def timing_generations(self) -> dict[Setup, int]:
        records = (record for record in self.records if isinstance(record, TimingRecord))
        return {record.setup: record.generation for record in sorted(records, key=lambda record: record.generation)}

    def timing_record(self, key: str, setup: Setup, timing: Timing, round_number: int = 0) -> TimingRecord:
        """One that counts beside those that the study has."""
        generation = self.timing_generations.get(setup, 0)
        return TimingRecord(key=key, setup=setup, timing=timing, round=round_number, generation=generation)

    @cached_property
    def confirmations(self) -> list[ConfirmationRecord]:
        return [record for record in self.records if isinstance(record, ConfirmationRecord)]

    @cached_property
    def last_confirmations(self) -> dict[tuple[str, int, int], ConfirmationRecord]:
        """The last attempt, by key, rung and seed."""
        return {(record.key, record.rung, record.seed): record for record in self.confirmations}

    def confirmed_scores(self, rung: int) -> dict[str, dict[int, Score]]:
        """By key and seed."""
        scores: dict[str, dict[int, Score]] = {}
        for record in self.confirmations:
            if record.outcome.score and record.rung == rung:
                scores.setdefault(record.key, {})[record.seed] = record.outcome.score
        return scores

    @cached_property
    def promotions(self) -> dict[tuple[str, int], PromotionRecord]:
        """The last attempt, by key and rung."""
        return {(each.key, each.rung): each for each in self.records if isinstance(each, PromotionRecord)}

    def planned_run_seeds(self, like: RunResult) -> int:
        """Those of the first retraining under these conditions that had several."""
        runs = (each for each in self.records if isinstance(each, RunRecord) and each.planned_seeds > 1)
        return next((each.planned_seeds for each in runs if each.result.conditions == like.conditions), 2)

    @cached_property
    def runs(self) -> list[RunResult]:
        """Of a training that was repeated on another device, the later run: one seed is one sample."""
        latest = {each.training: each.result for each in self.records if isinstance(each, RunRecord)}
        return list(map(self.with_latency, latest.values()))

    def times_like(self, data: DataInfo) -> bool:
        """Whether a network for this data has the latency that it has in the study."""
        return (data.shape, len(data.classes)) == (self.settings.data.shape, len(self.settings.data.classes))

    def with_latency(self, run: RunResult) -> RunResult:
        """One network has one latency in one setup, so the study's takes the place of the run's own."""
        latency = self.latencies.get(run.latency_setup, {}).get(run.key)
        return run.model_copy(update={"latency_ms": latency}) if latency and self.times_like(run.data) else run

    @cached_property
    def retrained(self) -> list[Network]:
        """Those that can share an axis of latency with the trials."""
        runs = (each for each in self.records if isinstance(each, RunRecord) and self.times_like(each.result.data))
        return [each.architecture for each in runs if each.architecture]

    @cached_property
    def rejected(self) -> list[Trial]:
        """The candidates that were over the latency limit, and have not been trained since."""
        last = {trial.candidate.key: trial for trial in self.attempts}
        return [trial for trial in last.values() if trial.state == "rejected"]

    @cached_property
    def latencies(self) -> dict[Setup, dict[str, float]]:
        """Milliseconds by setup and key: each ratio times the reference network's usual time in that setup."""
        by_setup = defaultdict(list)
        for record in sorted(self.timings, key=lambda record: record.round):
            by_setup[record.setup].append(record)
        latencies = {}
        for setup, records in by_setup.items():
            usual = median(record.timing.reference_ms for record in records)
            latencies[setup] = {record.key: float(f"{record.timing.ratio * usual:.5g}") for record in records}
        return latencies

    def guessed_latencies(self, setup: Setup) -> dict[str, float]:
        """For a sampler: what this setup has not timed yet comes from the study's, scaled by what both have."""
        own, usual = self.latencies.get(setup, {}), self.latencies.get(self.setup, {})
        scale = median([own[key] / usual[key] for key in own.keys() & usual.keys()] or [1])
        return {key: scale * latency for key, latency in usual.items()} | own

    @cached_property
    def setup(self) -> Setup:
        """Whose latencies decide the front: the study's own, unless other hardware has timed more of it."""
        own = self.settings.setup
        complete = {trial.candidate.key for trial in self.trials if trial.state == "complete"}
        others = (setup for setup in self.latencies if setup.batch == own.batch)
        return max([own, *others], key=lambda setup: len(complete & self.latencies.get(setup, {}).keys()))

    def points_at(self, rung: int, setup: Setup | None = None) -> list[Point]:
        """At the first rung, every trial. At a later one, those whose training there has ended."""
        if (place := (rung, setup or self.setup)) not in self._points:
            pins = {pin.key: pin.name for pin in reversed(self.settings.pins)}
            latencies, points = self.latencies.get(place[1], {}), []
            for trial in self.trials:
                key = trial.candidate.key
                if (ended := self.promotions.get((key, rung))) or not rung:
                    name, outcome = pins.get(key) or name_from_key(key), ended.outcome if ended else trial.outcome
                    points.append(Point(trial, name, key in pins, rung, outcome, latencies.get(key)))
            self._points[place] = points
        return self._points[place]

    @cached_property
    def _points(self) -> dict[tuple[int, Setup], list[Point]]:
        return {}

    @cached_property
    def points(self) -> list[Point]:
        """Each trial at the highest rung where it has an error. Those of different rungs can't be compared."""
        highest = {point.key: point for point in self.points_at(0)}
        for rung in range(1, len(self.settings.ladder)):
            highest |= {point.key: point for point in self.points_at(rung) if point.error is not None}
        return list(highest.values())

    def front_at(self, rung: int, setup: Setup | None = None) -> list[Point]:
        eligible = [point for point in self.points_at(rung, setup) if not self.exclusion(point)]
        return front_of(eligible, self.settings.objectives)

    def highest_front(self, setup: Setup | None = None) -> list[Point]:
        fronts = (self.front_at(rung, setup) for rung in reversed(range(len(self.settings.ladder))))
        return next(filter(None, fronts), [])

    @cached_property
    def front(self) -> list[Point]:
        """That of the highest rung which has one."""
        return self.highest_front()

    def train_seconds(self, point: Point) -> float | None:
        """Over its rungs."""
        later = (self.promotions[point.key, rung].outcome for rung in range(1, point.rung + 1))
        first = point.trial.outcome
        return round(sum(each.train_seconds for each in (first, *later)), 3) if first else None

    def cost_of(self, point: Point) -> float:
        """Infinite for a latency that is not known."""
        return point.values[self.settings.main_cost] or math.inf

    def exclusion(self, point: Point) -> str | None:
        """Why a point cannot be on the front, whatever the others are."""
        if not (score := point.outcome and point.outcome.score):
            return "failed" if point.rung else point.trial.state
        if not score.beats(self.settings.guessing_error):
            return "no better than guessing"
        # A latency limit holds in the setup that it was given for.
        latency = self.latencies.get(self.settings.setup, {}).get(point.key)
        if self.settings.limits.excess(point.values | {"latency": latency}):
            return "over a limit"
        needs_latency = "latency" in self.settings.objectives or self.settings.limits.latency
        return "not timed" if point.latency is None and needs_latency else None

    @property
    def to_retry(self) -> frozenset[str]:
        """The paths of what a fresh start tries again: failed pins, promotions and confirmations."""
        pins = (point.trial.path for point in self.points if point.pinned and point.trial.state == "failed")
        later: list[PromotionRecord | ConfirmationRecord] = [*self.promotions.values(), *self.confirmations]
        return frozenset((*pins, *(record.path for record in later if record.outcome.failure)))

    def point(self, number: int) -> Point:
        for point in self.points:
            if point.trial.number == number:
                return point
        nearest = sorted(sorted((trial.number for trial in self.trials), key=lambda n: abs(n - number))[:3])
        raise InputError(
            f"The study '{self.location.name}' has no trial {number}. The nearest are: "
            f"{', '.join(map(str, nearest)) or 'none'}."
        )
