"""The latencies of a retraining: one for each network, whatever its seeds, and the study's where that has one."""

from collections.abc import Iterable
from contextlib import suppress

from nas.models.model import Model
from nas.storage.runs.result import RunResult
from nas.storage.studies.store import StudyStore
from nas.timing.disturbance import DisturbedError
from nas.timing.timer import Timer


class RunLatencies:
    def __init__(self, timer: Timer, finished: Iterable[RunResult], storage: StudyStore | None) -> None:
        """`storage` is that of a study whose images have the runs' shape and number of classes."""
        self.setup, self._timer, self._storage = timer.setup, timer, storage
        self._known = {run.key: run.latency_ms for run in finished if run.latency_setup == self.setup}

    def measure(self, model: Model) -> float:
        """Raises DisturbedError if the network has no latency yet, and the machine is busy."""
        if self._storage is None:
            ms = self._known[model.key] = self._known.get(model.key) or float(f"{self._timer.time(model).ms:.5g}")
            return ms
        if model.key not in self._storage.read().latencies.get(self.setup, {}):
            timing = self._timer.time(model)
            self._storage.append(self._storage.read().timing_record(model.key, self.setup, timing))
        return self._storage.read().latencies[self.setup][model.key]

    def measure_if_calm(self, model: Model) -> float | None:
        with suppress(DisturbedError):
            return self.measure(model)
        return None
