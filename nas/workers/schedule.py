"""What a worker does next: trials and promotions, then the closing round of timing, then the confirming seeds."""

import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, product

from nas.sampling.promotion import due_promotions
from nas.sampling.proposals import NothingLeftError, Proposer, is_still_new
from nas.sampling.rivals import to_confirm
from nas.storage.studies.points import Point
from nas.storage.studies.records import ConfirmationRecord, PromotionRecord, Record, Trial
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import StudyStore
from nas.timing.setup import Setup
from nas.training.evaluation import Outcome
from nas.workers.due_timings import closing_round, untimed, wrongly_rejected
from nas.workers.durations import confirmation_seconds, job_seconds, promotion_seconds, trial_seconds
from nas.workers.leases import Lease, LeaseTable

MAX_DEATHS = 4
_SHARE_FOR_TRIALS = 0.5
"""Of a limited time, at least, goes to trials and their promotions."""
_SHARE_AT_ONCE = 1 / 6
"""A worker with a job in hand begins no trial once so many are running: the sampler needs results to learn from."""
_GIVEN_UP = Outcome(failure=f"its process died {MAX_DEATHS} times while training it, perhaps out of memory")


@dataclass(frozen=True)
class TrialJob:
    trial: Trial

    @property
    def name(self) -> str:
        return self.trial.path


@dataclass(frozen=True)
class SamplingJob:
    """Choosing a trial takes about a second, and so is done without the study's lock."""

    study: Study
    number: int
    """No other worker has it meanwhile, so each draws other candidates."""

    @property
    def name(self) -> str:
        return f"sampling/{self.number}"


@dataclass(frozen=True)
class TimingJob:
    setup: Setup

    @property
    def name(self) -> str:
        return f"timing/{self.setup.label}"


@dataclass(frozen=True)
class RepeatJob:
    """A trial's network again: at a higher rung, or to confirm it on a fresh seed."""

    point: Point
    record: PromotionRecord | ConfirmationRecord
    """As it will be stored, but for its outcome."""

    @property
    def name(self) -> str:
        return self.record.path

    def ended(self, outcome: Outcome) -> Record:
        return self.record.model_copy(update={"outcome": outcome})


Job = TrialJob | SamplingJob | TimingJob | RepeatJob


@dataclass(frozen=True)
class Invocation:
    """What one start of a search asks of its workers, beyond the study's settings."""

    trials: int
    retry: frozenset[str] = frozenset()
    """The paths of the pins' trials, the promotions and the confirmations that had failed before this start."""
    started: float = field(default_factory=time.time)
    seconds: float = math.inf
    workers: int = 1


class Schedule:
    def __init__(self, storage: StudyStore, proposer: Proposer, setup: Setup, invocation: Invocation) -> None:
        self._storage, self._proposer, self._setup, self._invocation = storage, proposer, setup, invocation
        self.ended_early: str | None = None
        """Why no more trials are begun, though the study has fewer than were asked for."""
        self.timing_failed = False
        self._expected: dict[str, float] = {}
        """The seconds of each job in hand. They share a device, so together they take the sum."""
        self._sampled: tuple[Trial, int] | None = None
        """A trial to begin, and how many attempts the sampler knew of."""

    def claim(self, table: LeaseTable, lease: Lease, in_hand: Collection[str] = ()) -> Job | bool:
        """Take a job beside those `in_hand`. Without one, say whether any are under way. Needs the study's lock."""
        lease.jobs = [name for name in lease.jobs if name in in_hand]
        self._expected = {name: self._expected[name] for name in lease.jobs}
        if any(_is_suspect(table, name) for name in lease.jobs):
            return True
        job: Job | None = None if self._sampled else self._promotion(table)
        job = job or self._trial(table) or self._promotion(table) or self._closing(table)
        if job is None:
            return bool(table.busy) and self._seconds_left > 0
        if lease.jobs and (isinstance(job, TimingJob) or _is_suspect(table, job.name)):
            return True
        lease.jobs.append(job.name)
        self._expected[job.name] = self._seconds_of(job)
        return job

    def sample(self, job: SamplingJob) -> None:
        """The next claim begins the trial."""
        try:
            self._sampled = self._proposer.sample(job.study, self._setup, job.number), len(job.study.attempts)
        except NothingLeftError as reason:
            self.ended_early = str(reason)

    def _seconds_of(self, job: Job) -> float:
        if self._invocation.seconds == math.inf:
            return 0
        study = self._storage.read()
        return job_seconds(study, job.point, job.record.rung) if isinstance(job, RepeatJob) else trial_seconds(study)

    @property
    def _seconds_left(self) -> float:
        return self._invocation.started + self._invocation.seconds - time.time() - sum(self._expected.values())

    def _trial(self, table: LeaseTable) -> TrialJob | SamplingJob | None:
        study = self._storage.read()
        sampled, self._sampled = self._sampled, None
        for job in (TrialJob(trial) for trial in study.trials if trial.state == "running"):
            if job.name not in table.busy and self._seconds_left > 0:
                if table.deaths.get(job.name, 0) < MAX_DEATHS:
                    return job
                self._storage.end_trial(job.trial.number, "failed", _GIVEN_UP)
        trial = next((trial for trial in study.trials if trial.path in self._invocation.retry), None)
        sampling = [name for name in table.busy if name.startswith("sampling")]
        places = self._invocation.trials - len(study.trials) - len(sampling)
        if trial is None and places <= 0:
            return None
        running = sum(name.startswith("trial") for name in table.busy)
        if self._expected and running >= _SHARE_AT_ONCE * self._invocation.trials:
            return None
        if not (self.ended_early or sampled) and study.trials and self._is_time_to_close(study, len(table.leases)):
            table.closing = self._invocation.started
        if table.closing == self._invocation.started:
            self.ended_early = "The time is up."
        if self.ended_early and (self._seconds_left <= 0 or not (trial or self._proposer.late_pins(study))):
            return None
        if not self.ended_early:
            trial = trial or next(iter(wrongly_rejected(study, self._setup)), None)
        trial = trial or self._proposer.opening_trial(study, 0 if self.ended_early else places)
        if trial is None and sampled and is_still_new(sampled[0], study.attempts[sampled[1] :]):
            trial = sampled[0]
        if trial is None:
            jobs = (SamplingJob(study, number) for number in count(len(study.attempts)))
            return next(job for job in jobs if job.name not in sampling)
        number = self._storage.begin_trial(trial, self._proposer.candidates.distributions)
        return TrialJob(replace(trial, number=number, state="running", outcome=None))

    def _promotion(self, table: LeaseTable) -> RepeatJob | None:
        """Asked before a new trial, and again if there is none: the first rung may only then turn out to be full."""
        study = self._storage.read()
        if len(study.settings.ladder) == 1:
            return None
        parts = [name.split("/") for name in table.busy if name.startswith("promotion")]
        running = {(key, int(rung)) for _, key, rung, _ in parts}
        if (filled := self._filled(study)) >= 1 and untimed(study, self._setup) and not self._has_given_up(table):
            return None  # The last promotions wait for the timings that a busy machine has put off.
        return self._first_possible(table, self._promotions_due(study, running, filled))

    def _has_given_up(self, table: LeaseTable) -> bool:
        return self.timing_failed or table.deaths.get(TimingJob(self._setup).name, 0) >= MAX_DEATHS

    def _closing(self, table: LeaseTable) -> Job | None:
        if any(name.startswith(("sampling", "trial", "promotion", "timing")) for name in table.busy):
            return None
        study = self._storage.read()
        if not self._has_given_up(table) and (untimed(study, self._setup) or closing_round(study, self._setup)):
            return TimingJob(self._setup)
        return self._first_possible(table, self._confirmations_due(study))

    def _first_possible(self, table: LeaseTable, jobs: Iterator[RepeatJob]) -> RepeatJob | None:
        for job in jobs:
            if table.deaths.get(job.name, 0) >= MAX_DEATHS:
                self._storage.append(job.ended(_GIVEN_UP))
            elif job.name not in table.busy and self._seconds_of(job) < self._seconds_left:
                return job
        return None

    def _filled(self, study: Study) -> float:
        """The share of the search's trials that have ended."""
        ended = sum(trial.state != "running" for trial in study.trials)
        if self.ended_early or len(study.trials) >= self._invocation.trials:
            return ended / max(1, len(study.trials))
        if self._invocation.seconds == math.inf:
            return ended / self._invocation.trials
        committed = time.time() - self._invocation.started + promotion_seconds(study) / self._invocation.workers
        by_time = committed / (_SHARE_FOR_TRIALS * self._invocation.seconds)
        return max(ended / self._invocation.trials, min(by_time, 0.9))

    def _promotions_due(self, study: Study, running: set[tuple[str, int]], filled: float) -> Iterator[RepeatJob]:
        for (key, _), failed in study.promotions.items():
            if failed.path in self._invocation.retry:
                point = next(point for point in study.points if point.key == key)
                yield RepeatJob(point, failed.model_copy(update={"attempt": failed.attempt + 1}))
        for point in due_promotions(study, running, filled):
            yield RepeatJob(point, PromotionRecord(key=point.key, rung=point.rung + 1, outcome=Outcome()))

    def _confirmations_due(self, study: Study) -> Iterator[RepeatJob]:
        """The highest rung first, and seed by seed, so that a search cut short has the verdicts that say most."""
        first, confirm = study.settings.seed + 1, study.settings.confirm
        due = product(range(first, first + confirm), to_confirm(study) if confirm else ())
        for seed, point in sorted(due, key=lambda pair: -pair[1].rung):
            last = study.last_confirmations.get((point.key, point.rung, seed))
            if last is None or last.path in self._invocation.retry:
                attempt = last.attempt + 1 if last else 0
                record = ConfirmationRecord(
                    key=point.key, seed=seed, rung=point.rung, outcome=Outcome(), attempt=attempt
                )
                yield RepeatJob(point, record)

    def _is_time_to_close(self, study: Study, workers: int) -> bool:
        """Keeps time for the last promotions, the pins that train last, and the confirmation."""
        if self._invocation.seconds == math.inf:
            return False
        repeated = (job.point for job in self._confirmations_due(study))
        late = (pin.candidate for pin in self._proposer.late_pins(study))
        confirming = confirmation_seconds(study, repeated, late) / workers
        kept = promotion_seconds(study) / workers + min(confirming, (1 - _SHARE_FOR_TRIALS) * self._invocation.seconds)
        return self._seconds_left < trial_seconds(study) + kept


def _is_suspect(table: LeaseTable, job: str) -> bool:
    """A death counts against all the jobs in hand. So a job with several runs alone, and takes no other with it."""
    return table.deaths.get(job, 0) >= MAX_DEATHS // 2
