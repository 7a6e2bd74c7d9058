"""What a trial costs besides its training: workers with training stubbed out share one study."""

import multiprocessing
import time
import uuid
from contextlib import closing
from typing import Any

import typer

from benchmarks.stubs import StubRunner, StubTimer, stub_data, stub_settings
from nas.storage.studies.location import Location
from nas.storage.studies.server import Server
from nas.storage.studies.store import StudyStore
from nas.system.progress import SILENT
from nas.workers.schedule import Invocation
from nas.workers.worker import Worker
from search_spaces.space import load_space


def work(location: Location, trials: int) -> None:
    timer: Any = StubTimer()
    with closing(StudyStore(location)) as storage:
        Worker(storage, stub_data(storage.read().settings), StubRunner(), timer, Invocation(trials), SILENT).work()


def main(storage: str | None = None, workers: int = 16, trials: int = 2000, sampler: str = "random") -> None:
    """Leaves a study called coordination-…, so run it on a scratch database and in a scratch folder."""
    location = Location(f"coordination-{uuid.uuid4().hex[:6]}", Server.parse(storage))
    location.folder.mkdir(parents=True)
    settings = stub_settings(load_space("compact"), sampler=sampler, trials=trials)
    with closing(StudyStore(location)) as opened:
        opened.update_settings(lambda _: settings)
    start = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        pool.starmap(work, [(location, trials)] * workers, chunksize=1)
    seconds = time.perf_counter() - start
    with closing(StudyStore(location)) as opened:
        study = opened.read()
    print(f"{location.name}: {len(study.attempts)} trials, {len(study.trials)} distinct, by {workers} workers")
    print(f"{seconds:.0f} s: {1000 * seconds / trials:.0f} ms a trial")


if __name__ == "__main__":
    typer.run(main)
