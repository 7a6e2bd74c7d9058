"""The latencies of a retraining: one for each network, whatever its seeds, and the study's where that has one."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from nas.models.model import Model
from nas.storage.runs.result import RunResult
from nas.storage.studies.store import StudyStore
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.timing.disturbance import DisturbedError
from nas.timing.timer import Timer


class RunLatencies:
    def __init__(
        self, timer: Timer, finished: Iterable[RunResult], due: Sequence[Model], storage: StudyStore | None
    ) -> None:
        """`storage` is that of a study whose images have the runs' shape and number of classes."""
        self.setup, self._timer, self._due, self._storage = timer.setup, timer, due, storage
        self._known = {
            run.key: run.latency_ms for run in finished if run.latency_ms and run.latency_setup == self.setup
        }

    def measure(self, model: Model) -> float:
        """Raises DisturbedError if the network has no latency yet, and the machine is busy."""
        if self._storage is None:
            # All in one round, as a machine's speed drifts between trainings. One that is too large fails alone.
            with suppress(TrainingError), out_of_memory_as_training_error():
                self._time_together(self._due)
            self._time_together([model])
            return self._known[model.key]
        if model.key not in self._storage.read().latencies.get(self.setup, {}):
            timing = self._timer.time(model)
            self._storage.append(self._storage.read().timing_record(model.key, self.setup, timing))
        return self._storage.read().latencies[self.setup][model.key]

    def _time_together(self, models: Iterable[Model]) -> None:
        if untimed := {model.key: model for model in models if model.key not in self._known}:
            for key, timing in zip(untimed, self._timer.time_together(list(untimed.values())), strict=True):
                self._known[key] = float(f"{timing.ms:.5g}")

    def measure_if_calm(self, model: Model) -> float | None:
        with suppress(DisturbedError):
            return self.measure(model)
        return None
