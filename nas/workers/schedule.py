"""What a worker does next: trials, then the closing round of timing, then the confirming seeds."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from statistics import mean

from nas.sampling.proposals import NothingLeftError, Proposer
from nas.stats.fronts import is_front
from nas.storage.studies.points import Point, matrix
from nas.storage.studies.records import ConfirmationRecord, Trial
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import StudyStore
from nas.timing.setup import Setup
from nas.training.evaluation import Outcome
from nas.workers.leases import Lease, LeaseTable

MAX_DEATHS = 4
_NEAR_FRONT = 0.9
_GIVEN_UP = Outcome(failure=f"its process died {MAX_DEATHS} times while training it, perhaps out of memory")


@dataclass(frozen=True)
class TrialJob:
    trial: Trial

    @property
    def name(self) -> str:
        return self.trial.path


@dataclass(frozen=True)
class TimingJob:
    setup: Setup

    @property
    def name(self) -> str:
        return f"timing/{self.setup.label}"


@dataclass(frozen=True)
class ConfirmationJob:
    point: Point
    seed: int
    attempt: int

    @property
    def name(self) -> str:
        return self.record(Outcome()).path

    def record(self, outcome: Outcome) -> ConfirmationRecord:
        return ConfirmationRecord(key=self.point.key, seed=self.seed, outcome=outcome, attempt=self.attempt)


Job = TrialJob | TimingJob | ConfirmationJob


@dataclass(frozen=True)
class Invocation:
    """What one start of a search asks of its workers, beyond the study's settings."""

    trials: int
    retry: frozenset[str] = frozenset()
    """The paths of the pins' trials and of the confirmations that had failed before this start."""
    started: float = field(default_factory=time.time)
    seconds: float = math.inf
    workers: int = 1


class Schedule:
    def __init__(self, storage: StudyStore, proposer: Proposer, setup: Setup, invocation: Invocation) -> None:
        self._storage, self._proposer, self._setup, self._invocation = storage, proposer, setup, invocation
        self.ended_early: str | None = None
        """Why no more trials are begun, though the study has fewer than were asked for."""
        self.timing_failed = False

    def claim(self, table: LeaseTable, lease: Lease) -> Job | bool:
        """Take a job. Without one, say whether others are still at work. Needs the study's lock."""
        lease.job = None
        job = self._trial(table) or self._closing(table)
        if job is None:
            return bool(table.busy) and self._seconds_left > 0
        lease.job = job.name
        return job

    @property
    def _seconds_left(self) -> float:
        return self._invocation.started + self._invocation.seconds - time.time()

    def _trial(self, table: LeaseTable) -> TrialJob | None:
        study = self._storage.read()
        for job in (TrialJob(trial) for trial in study.trials if trial.state == "running"):
            if job.name not in table.busy and self._seconds_left > 0:
                if table.deaths.get(job.name, 0) < MAX_DEATHS:
                    return job
                self._storage.end_trial(job.trial.number, "failed", _GIVEN_UP)
        trial = next((trial for trial in study.trials if trial.path in self._invocation.retry), None)
        if trial is None and (len(study.trials) >= self._invocation.trials or self.ended_early):
            return None
        if study.trials and self._is_time_to_close(study, len(table.leases)):
            self.ended_early = "The time is up."
            return None
        try:
            trial = trial or self._proposer.propose(study, self._setup)
        except NothingLeftError as reason:
            self.ended_early = str(reason)
            return None
        number = self._storage.begin_trial(trial, self._proposer.candidates.distributions)
        return TrialJob(replace(trial, number=number, state="running", outcome=None))

    def _closing(self, table: LeaseTable) -> Job | None:
        if any(name.startswith(("trial", "timing")) for name in table.busy):
            return None
        study, timing = self._storage.read(), TimingJob(self._setup)
        given_up = self.timing_failed or table.deaths.get(timing.name, 0) >= MAX_DEATHS
        if not given_up and (untimed(study, self._setup) or closing_round(study, self._setup)):
            return timing
        for job in self._confirmations_due(study):
            if table.deaths.get(job.name, 0) >= MAX_DEATHS:
                self._storage.append(job.record(_GIVEN_UP))
            elif job.name not in table.busy and _seconds(job.point) < self._seconds_left:
                return job
        return None

    def _confirmations_due(self, study: Study) -> Iterator[ConfirmationJob]:
        """Seed by seed, so that a search cut short leaves seeds that all networks share."""
        first = study.settings.seed + 1
        for seed, point in product(range(first, first + study.settings.confirm), study.to_confirm):
            record = study.last_confirmations.get((point.key, seed))
            if record is None or record.path in self._invocation.retry:
                yield ConfirmationJob(point, seed, record.attempt + 1 if record else 0)

    def _is_time_to_close(self, study: Study, workers: int) -> bool:
        """Keeps time for the confirmation, but no more than half of all there is."""
        if self._invocation.seconds == math.inf:
            return False
        recent = [_seconds(point) for point in study.points if point.error is not None][-5:]
        confirming = sum(_seconds(job.point) for job in self._confirmations_due(study)) / workers
        return self._seconds_left < mean(recent or [0]) + min(confirming, self._invocation.seconds / 2)


def untimed(study: Study, setup: Setup) -> list[Point]:
    return [point for point in study.points_in(setup) if point.error is not None and point.latency is None]


def closing_round(study: Study, setup: Setup) -> list[Point]:
    """The pins, and all that a better timing could put on the front. Empty once they have been timed together."""
    objectives = study.settings.objectives
    points = [point for point in study.points_in(setup) if point.error is not None and point.latency]
    eligible = [point for point in points if not study.exclusion(point)]
    values = matrix(eligible, objectives)
    on_front = is_front(values)
    members = [point for point, kept in zip(eligible, on_front, strict=True) if kept]
    members += [point for point in points if point.pinned and point not in members]
    timed = {record.key for record in study.timings if record.setup == setup and record.round == len(points)}
    if timed >= {point.key for point in members}:
        return []
    optimistic = values * [_NEAR_FRONT if objective == "latency" else 1 for objective in objectives]
    near = (
        point for point, row in zip(eligible, optimistic, strict=True) if not (values[on_front] <= row).all(1).any()
    )
    return members + [point for point in near if point not in members]


def _seconds(point: Point) -> float:
    """Of a whole job: scoring and timing add about a quarter to the training."""
    return 1.25 * point.trial.outcome.train_seconds if point.trial.outcome else 0
