"""A study as it stood when it was read, and what follows from it. All output derives from this."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from nas.storage.runs.result import RunResult
from nas.storage.studies.location import Location
from nas.storage.studies.points import Point, dominators, front_of, pick
from nas.storage.studies.records import ConfirmationRecord, Record, RunRecord, SplitsRecord, TimingRecord, Trial
from nas.storage.studies.settings import StudySettings
from nas.timing.setup import Setup
from search_spaces.errors import InputError
from search_spaces.presets import name_from_key

CONFIRMED_FRONT_POINTS = 3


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
        return [record for record in self.records if isinstance(record, TimingRecord)]

    @cached_property
    def confirmations(self) -> list[ConfirmationRecord]:
        return [record for record in self.records if isinstance(record, ConfirmationRecord)]

    @cached_property
    def last_confirmations(self) -> dict[tuple[str, int], ConfirmationRecord]:
        """The last attempt, by key and seed."""
        return {(record.key, record.seed): record for record in self.confirmations}

    @cached_property
    def runs(self) -> list[RunResult]:
        """Of a training that was repeated on another device, the later run: one seed is one sample."""
        return list({each.training: each.result for each in self.records if isinstance(each, RunRecord)}.values())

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

    @cached_property
    def points(self) -> list[Point]:
        return self.points_in(self.setup)

    def points_in(self, setup: Setup) -> list[Point]:
        pins = {pin.key: pin.name for pin in reversed(self.settings.pins)}
        latencies = self.latencies.get(setup, {})
        points = []
        for trial in self.trials:
            key, score = trial.candidate.key, trial.outcome and trial.outcome.score
            name = pins.get(key) or name_from_key(key)
            points.append(Point(trial, name, key in pins, score.error if score else None, latencies.get(key)))
        return points

    @cached_property
    def front(self) -> list[Point]:
        return front_of([point for point in self.points if not self.exclusion(point)], self.settings.objectives)

    def exclusion(self, point: Point) -> str | None:
        """Why a point cannot be on the front, whatever the others are."""
        if not (score := point.trial.outcome and point.trial.outcome.score):
            return point.trial.state
        if not score.beats(self.settings.guessing_error):
            return "no better than guessing"
        # A latency limit holds in the setup that it was given for.
        latency = self.latencies.get(self.settings.setup, {}).get(point.key)
        if self.settings.limits.excess(point.values | {"latency": latency}):
            return "over a limit"
        return "not timed" if point.latency is None and "latency" in self.settings.objectives else None

    def rivals(self, pin: Point) -> list[Point]:
        """The front's points that beat a pin in the search, from the lowest error up. A twin never does."""
        twin = pin.architecture.twin_key
        beating = dominators(pin, self.front, self.settings.objectives)
        return [point for point in beating if point.architecture.twin_key != twin]

    @cached_property
    def to_confirm(self) -> list[Point]:
        """The pins, each one's strongest rival, and further leading points."""
        pins = [point for point in self.points if point.pinned and point.error is not None]
        rivals = [rival for pin in pins for rival in self.rivals(pin)[:1] if not rival.pinned]
        knee = [pick(self.front, self.settings.objectives, "knee")] if self.front else []
        leading = dict.fromkeys(point for point in (*rivals, *knee, *self.front) if not point.pinned)
        return pins + list(leading)[: max(CONFIRMED_FRONT_POINTS, len(set(rivals)))]

    @property
    def to_retry(self) -> frozenset[str]:
        """The paths of what a fresh start tries again: failed pins and failed confirmations."""
        pins = (point.trial.path for point in self.points if point.pinned and point.trial.state == "failed")
        return frozenset((*pins, *(record.path for record in self.confirmations if record.outcome.failure)))

    def point(self, number: int) -> Point:
        for point in self.points:
            if point.trial.number == number:
                return point
        nearest = sorted(sorted((trial.number for trial in self.trials), key=lambda n: abs(n - number))[:3])
        raise InputError(
            f"The study '{self.location.name}' has no trial {number}. The nearest are: "
            f"{', '.join(map(str, nearest)) or 'none'}."
        )
