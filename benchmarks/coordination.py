"""How many workers one study can feed: the share of the time for which each holds its lock.

One real worker runs on the GPU's default ladder, with training stubbed out. During each of its trainings, all the
others end a job and begin the next, so it meets as much that is new as it would among so many.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from random import Random
from statistics import mean, median
from typing import Any

import typer

from benchmarks.stubs import StubRunner, StubTimer, stub_data, stub_ladder, stub_settings
from nas.sampling.proposals import Proposer
from nas.storage.studies.location import Location
from nas.storage.studies.records import PromotionRecord, TimingRecord, Trial
from nas.storage.studies.server import Server
from nas.storage.studies.store import StudyStore
from nas.system import heartbeat
from nas.system.progress import SILENT
from nas.training.evaluation import Evaluation
from nas.training.runner import Evaluated
from nas.workers.leases import Lease, Leaseholder, LeaseTable
from nas.workers.schedule import Invocation
from nas.workers.worker import Worker
from search_spaces.space import load_space

_TRIAL_SECONDS = 60


class OtherWorkers(StubRunner):
    """They draw their trials at random, and promote the most accurate."""

    def __init__(self, storage: StudyStore, workers: int, last_round: int) -> None:
        super().__init__()
        self._storage, self._workers, self._last_round = storage, workers, last_round
        self._settings, self._holder = storage.read().settings, Leaseholder(storage, "cpu")
        self._proposer, self._random, self._running = Proposer(self._settings), Random(1), list[Trial]()
        self.held = [0.0]
        """The real worker's seconds under the lock, between one training and the next."""

    def train_and_score(self, evaluation: Evaluation) -> Evaluated:
        if len(self.held) > self._last_round:
            raise StopIteration
        self._holder.edit(self._next_round)
        self.held.append(0)
        return super().train_and_score(evaluation)

    def _next_round(self, table: LeaseTable, own: Lease) -> None:
        for trial in self._running:
            model = self._settings.model(trial.candidate.architecture)
            self._storage.append(
                TimingRecord(key=model.key, setup=self._settings.setup, timing=StubTimer().time(model))
            )
            self._storage.end_trial(trial.number, "complete", self.outcome(model, 0), [0, 0, 0])
        study = self._storage.read()
        for rung, count in ((1, self._workers // 16), (2, self._workers // 64)):
            below = (p for p in study.points_at(rung - 1) if p.error and (p.key, rung) not in study.promotions)
            for point in sorted(below, key=lambda point: point.known_error)[:count]:
                outcome = self.outcome(self._settings.model(point.architecture), rung)
                self._storage.append(PromotionRecord(key=point.key, rung=rung, outcome=outcome))
        taken, self._running = {trial.candidate.key for trial in study.attempts}, []
        for worker in range(self._workers - 1):
            params, candidate, _ = self._proposer.nearest_allowed(
                self._settings.space.draw(self._random), taken, self._random
            )
            trial = Trial(len(taken), "running", candidate, params=params)
            self._storage.begin_trial(trial, self._proposer.candidates.distributions)
            taken.add(candidate.key)
            self._running.append(trial)
            table.leases[str(worker)] = Lease(place=str(worker), expires=own.expires + 3600, jobs=[trial.path])


def main(storage: str | None = None, workers: int = 200, trials: int = 2000) -> None:
    """Leaves a study called coordination-…, so run it on a scratch database and in a scratch folder."""
    location = Location(f"coordination-{uuid.uuid4().hex[:6]}", Server.parse(storage))
    location.folder.mkdir(parents=True)
    settings = stub_settings(load_space("compact"), sampler="front", trials=trials, pins=(), **stub_ladder(1, 4, 16))
    beat_seconds, heartbeat.BEAT_SECONDS = heartbeat.BEAT_SECONDS, 1e6  # Beats are timed apart.
    with closing(StudyStore(location)) as own, closing(StudyStore(location)) as shared:
        own.update_settings(lambda _: settings)
        others, lock = OtherWorkers(shared, workers, trials // workers - 1), own.database._lock
        timer: Any = StubTimer()

        @contextmanager
        def timed_lock() -> Iterator[None]:
            with lock():
                start = time.perf_counter()
                yield
            others.held[-1] += time.perf_counter() - start

        own.database._lock = timed_lock  # type: ignore[method-assign]
        try:
            Worker(own, stub_data(settings), others, timer, Invocation(trials), SILENT).work()
        except StopIteration:
            jobs = others.held[2:]
        for _ in range(9):
            others.held.append(0)
            Leaseholder(own, "cpu").edit(lambda *_: None)
    beat = median(others.held[-9:])
    print(f"A heartbeat holds the lock for {1000 * beat:.1f} ms.")
    for number, seconds in enumerate(jobs, 2):
        print(f"At {number * workers:,} trials a job holds it for {1000 * seconds:.0f} ms.")
    most = 1 / (mean(jobs) / _TRIAL_SECONDS + beat / beat_seconds)
    print(f"The mean is {1000 * mean(jobs):.0f} ms: enough for {most:.0f} workers.")


if __name__ == "__main__":
    typer.run(main)
