"""What each process of a search with several workers runs."""

from contextlib import closing
from dataclasses import dataclass

import torch

from nas.data.description import DataSource
from nas.data.loading import load_data
from nas.models.model import resolve_network
from nas.storage.studies.location import Location
from nas.storage.studies.store import StudyStore
from nas.timing.runtimes.choice import choose_runtime
from nas.timing.setup import Setup
from nas.timing.timer import Timer
from nas.training.runner import Runner
from nas.workers.pool import ParentProgress
from nas.workers.schedule import Invocation
from nas.workers.trial_data import TrialData
from nas.workers.worker import Worker


@dataclass(frozen=True)
class WorkerProcess:
    location: Location
    source: DataSource
    invocation: Invocation
    setup: Setup
    named: tuple[str, ...]
    """The models from outside that the parent process may run."""
    at_once: int | None
    device: str
    latency_device: str

    def __call__(self, progress: ParentProgress) -> str | None:
        for source in self.named:
            resolve_network(source)
        with closing(StudyStore(self.location)) as store:
            settings, data = store.read().settings, load_data(self.source)
            trial_data = TrialData(data.info, data.search_splits(), settings.ladder)
            runtime = choose_runtime(self.setup.runtime, self.latency_device, self.setup.threads)
            timer = Timer(runtime, self.setup.batch, data.info.shape, progress)
            runner = Runner(torch.device(self.device), self.at_once)
            return Worker(store, trial_data, runner, timer, self.invocation, progress).work()
