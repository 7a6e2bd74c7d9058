"""One worker: it claims jobs from the study, runs them, and stores what came out."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch

from nas.reporting.csv_files import write_trials
from nas.reporting.output import try_writing
from nas.reporting.tables import describe_point, front_rows
from nas.sampling.proposals import Proposer
from nas.storage.studies.points import objective_values
from nas.storage.studies.records import ConfirmationRecord, State
from nas.storage.studies.store import StudyStore
from nas.system.device_lock import sharing_cpu
from nas.system.devices import using_threads
from nas.system.errors import OutOfMemoryError, TrainingError, out_of_memory_as_training_error
from nas.system.progress import SILENT, Progress
from nas.system.wording import milliseconds_over
from nas.timing.disturbance import DisturbedError
from nas.timing.timer import Timer
from nas.training.evaluation import Evaluation, Outcome
from nas.training.runner import Evaluated, Runner
from nas.training.training_queue import TrainingQueue
from nas.workers.leases import Lease, Leaseholder, LeaseTable
from nas.workers.schedule import Invocation, Job, RepeatJob, SamplingJob, Schedule, TimingJob, TrialJob
from nas.workers.timings import complete_timings
from nas.workers.trial_data import TrialData
from search_spaces.outside import Network

MAX_FAILURES = 5
MAX_REJECTIONS = 30
_WAIT_SECONDS = 0.5
_TABLE_SHARE = 0.002
"""Of a worker's time, at most, goes into keeping trials.csv up to date."""


class Worker:
    def __init__(
        self,
        storage: StudyStore,
        data: TrialData,
        runner: Runner,
        timer: Timer,
        invocation: Invocation,
        progress: Progress,
    ) -> None:
        self._storage, self._data, self._timer = storage, data, timer
        self._invocation, self._progress = invocation, progress
        self._settings = storage.read().settings
        self._holder = Leaseholder(storage, str(runner.device))
        self._schedule = Schedule(storage, Proposer(self._settings), timer.setup, invocation)
        self._queue, self._in_hand = TrainingQueue(runner, progress, self._share_cores), set[str]()
        self._cores = torch.get_num_threads()
        self._failures = self._rejections = 0
        self._put_off: dict[str, Network] = {}
        self._has_said_busy = False
        self._table_due, self._table_failed = 0.0, False

    def work(self) -> str | None:
        """Until the study is done. Returns the reason if that is before it has all its trials."""
        with self._holder.present():
            for pin in self._settings.pins if self._settings.limits.latency else ():  # Those over it train last.
                with suppress(TrainingError), out_of_memory_as_training_error():
                    self._latency(pin.key, pin)
            while (job := self._queue.has_room and self._claim()) or self._in_hand:
                match job:
                    case TrialJob() | RepeatJob() if job.name in self._in_hand:
                        pass  # Its lease had run out, and no one else took it.
                    case TrialJob():
                        self._begin_trial(job)
                    case SamplingJob():
                        with sharing_cpu():
                            self._schedule.sample(job)
                    case TimingJob():
                        self._schedule.timing_failed = not complete_timings(self._storage, self._timer, self._progress)
                    case RepeatJob():
                        self._begin_repeat(job)
                    case _ if self._in_hand:
                        with using_threads(self._threads()):
                            self._queue.advance()
                    case _:
                        time.sleep(_WAIT_SECONDS)
        return self._schedule.ended_early

    def _claim(self) -> Job | bool:
        self._catch_up_on_timings()
        with sharing_cpu():
            self._storage.read()  # Most of what is new, before others have to wait for it.
            return self._holder.edit(partial(self._schedule.claim, in_hand=self._in_hand))

    def _begin_trial(self, job: TrialJob) -> None:
        trial = job.trial
        try:
            latency = self._queue.with_memory_for(
                lambda: self._latency(trial.candidate.key, trial.candidate.architecture)
            )
        except OutOfMemoryError as error:
            return self._end_trial(job, "failed", Outcome(failure=f"while timing: {error}"))
        limit = self._settings.limits.latency
        if (
            limit
            and latency
            and latency > limit
            and trial.candidate.key not in {pin.key for pin in self._settings.pins}
        ):
            over = f"{milliseconds_over(latency, limit)} ms is over --max-latency"
            return self._end_trial(job, "rejected", Outcome(failure=over))
        return self._train(
            job,
            self._data.evaluation(trial.candidate.architecture, self._settings.seed, "select"),
            f"Training {trial.candidate.architecture.name}",
            lambda outcome: self._end_trial(job, "complete" if outcome.score else "failed", outcome),
        )

    def _latency(self, key: str, architecture: Network) -> float | None:
        """None if the machine is busy. The timing is then put off, and nothing waits for it."""
        setup = self._timer.setup
        self._put_off.pop(key, None)
        if key not in self._storage.read().latencies.get(setup, {}):
            try:
                timing = self._timer.time(self._settings.model(architecture))
            except DisturbedError:
                if not self._has_said_busy:
                    self._progress.say("The machine is too busy for a timing. Training goes on, and timings follow.")
                self._put_off[key], self._has_said_busy = architecture, True
                return None
            self._storage.append(self._storage.read().timing_record(key, setup, timing))
        return self._storage.read().latencies[setup][key]

    def _catch_up_on_timings(self) -> None:
        for key, architecture in list(self._put_off.items()):
            with suppress(TrainingError), out_of_memory_as_training_error():  # The closing timing will name the cause.
                if self._latency(key, architecture) is None:
                    return

    def _end_trial(self, job: TrialJob, state: State, outcome: Outcome) -> None:
        trial, settings, values = job.trial, self._settings, None
        if outcome.score:  # Outside the lock, as this reads all that other workers did during the training.
            latency = self._storage.read().latencies.get(settings.setup, {}).get(trial.candidate.key)
            known = objective_values(trial.candidate.costs, outcome.score.error, latency)
            values = [known[objective] for objective in settings.objectives]
        if not self._deliver(job, partial(self._storage.end_trial, trial.number, state, outcome, values)):
            return
        self._rejections = self._rejections + 1 if state == "rejected" else 0
        if state == "rejected":
            self._progress.say(f"Not training {trial.candidate.architecture.name}: {outcome.failure}.")
            if self._rejections >= MAX_REJECTIONS:
                self._schedule.ended_early = f"{MAX_REJECTIONS} candidates in a row were over --max-latency. Raise it."
            return
        self._show(trial.candidate.key)
        self._count_failures(outcome)

    def _begin_repeat(self, job: RepeatJob) -> None:
        network, record = job.point.architecture, job.record
        if isinstance(record, ConfirmationRecord):
            evaluation = self._data.evaluation(network, record.seed, "confirm", record.rung)
            label = f"Confirming {network.name}, seed {record.seed}"
        else:
            evaluation = self._data.evaluation(network, self._settings.seed, "select", record.rung)
            label = f"Training {network.name}"
        self._train(job, evaluation, label, partial(self._end_repeat, job))

    def _end_repeat(self, job: RepeatJob, outcome: Outcome) -> None:
        point, record = job.point, job.record
        if not self._deliver(job, partial(self._storage.append, job.ended(outcome))):
            return
        if isinstance(record, ConfirmationRecord):
            result = f"{outcome.score.error:.2f}% error" if outcome.score else f"failed: {outcome.failure}"
            rung = f" at {self._settings.ladder[record.rung].length}" * bool(self._settings.higher_rungs)
            self._progress.say(f"Confirming {point.label}{rung} with seed {record.seed}: {result}")
        else:
            self._show(point.key, record.rung)
        self._count_failures(outcome)

    def _count_failures(self, outcome: Outcome) -> None:
        self._failures = 0 if outcome.score else self._failures + 1
        if self._failures >= MAX_FAILURES:
            raise TrainingError(f"{MAX_FAILURES} trainings in a row failed. The last: {outcome.failure}")

    def _train(self, job: Job, evaluation: Evaluation, label: str, end: Callable[[Outcome], None]) -> None:
        def on_end(evaluated: Evaluated) -> None:
            self._in_hand.remove(job.name)
            end(evaluated.outcome)

        self._in_hand.add(job.name)
        self._queue.submit(evaluation, label, on_end)

    def _threads(self) -> int:
        return max(1, self._cores // max(self._invocation.workers, self._holder.neighbours))

    def _share_cores(self) -> None:
        if torch.get_num_threads() != self._threads():
            torch.set_num_threads(self._threads())

    def _deliver(self, job: Job, store: Callable[[], None]) -> bool:
        def if_still_held(_: LeaseTable, lease: Lease) -> bool:
            if job.name in lease.jobs:
                store()
            return job.name in lease.jobs

        if not (held := self._holder.edit(if_still_held)):
            self._progress.say(f"Dropping the result of {job.name}: its lease ran out.")
        return held

    def _show(self, key: str, rung: int = 0) -> None:
        study = self._storage.read()
        finished = sum(trial.state != "running" for trial in study.trials)
        self._progress.say(describe_point(study, next(point for point in study.points_at(rung) if point.key == key)))
        if self._invocation.seconds == math.inf:
            self._progress.advance("Trials", finished, max(finished, self._invocation.trials))
        else:
            self._progress.advance("Time", time.time() - self._invocation.started, self._invocation.seconds)
        self._progress.front(front_rows(study))
        if (start := time.monotonic()) > self._table_due:
            listener = SILENT if self._table_failed else self._progress  # Once is enough, while it keeps failing.
            self._table_failed = not try_writing(study.location.table, partial(write_trials, study), listener)
            self._table_due = start + (time.monotonic() - start) / _TABLE_SHARE
