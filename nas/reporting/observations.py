"""What retraining showed of a pin and another network, without a claim. No verdict may pass over it."""

from collections.abc import Iterator
from statistics import mean
from typing import NamedTuple

from nas.reporting.panels.retrained import runs_by_conditions
from nas.storage.runs.result import RunResult
from nas.storage.studies.settings import Objective
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted


class Observation(NamedTuple):
    """Two networks' runs under equal conditions, and on the seeds that they share if there are any."""

    runs: list[RunResult]
    pins_runs: list[RunResult]

    @property
    def first(self) -> RunResult:
        return self.runs[0]

    @property
    def gap(self) -> float:
        """The error less the pin's."""
        return _error(self.runs) - _error(self.pins_runs)

    def gain(self, cost: Objective) -> float:
        """The pin's cost over the other's, or 0 for latencies that can't be compared."""
        ours, pins = self.first, self.pins_runs[0]
        if cost != "latency":
            return pins.params / ours.params if cost == "params" else pins.macs / ours.macs
        is_timed = ours.latency_setup == pins.latency_setup
        return pins.latency_ms / ours.latency_ms if is_timed and ours.latency_ms and pins.latency_ms else 0

    @property
    def seeds(self) -> int:
        return min(len(self.runs), len(self.pins_runs))

    @property
    def sentence(self) -> str:
        seeds = counted(self.seeds, "seed")
        return (
            f"Retrained for {self.first.length} with {seeds}, {self.first.name} had {_error(self.runs):.2f}% "
            f"{self.first.split} error against {_error(self.pins_runs):.2f}%."
        )


def runs_on_own_data(study: Study) -> list[list[RunResult]]:
    """By conditions: test errors first, and longer trainings first."""
    return [runs for runs in runs_by_conditions(study) if runs[0].data.fingerprint == study.settings.data.fingerprint]


def observations(study: Study, pin_key: str) -> Iterator[Observation]:
    """Of each network that is no pin, in the order of `runs_on_own_data`."""
    pins = {pin.key for pin in study.settings.pins}
    for runs in runs_on_own_data(study):
        if pins_runs := [run for run in runs if run.key == pin_key]:
            for key in dict.fromkeys(run.key for run in runs if run.key not in pins):
                yield _paired([run for run in runs if run.key == key], pins_runs)


def _paired(*both: list[RunResult]) -> Observation:
    shared = set.intersection(*({run.seed for run in runs} for runs in both))
    return Observation(*([run for run in runs if run.seed in shared] or runs for runs in both))


def _error(runs: list[RunResult]) -> float:
    return mean(run.score.error for run in runs)
