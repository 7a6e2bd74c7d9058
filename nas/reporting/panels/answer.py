"""The network to take: why, how good it is, and what it costs."""

from dataclasses import dataclass
from statistics import mean
from typing import NamedTuple

from nas.reporting.observations import runs_on_own_data
from nas.sampling.rivals import recommend
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted, milliseconds, short_count
from search_spaces.costs import Costs


class Quantity(NamedTuple):
    value: str
    unit: str
    label: str


@dataclass(frozen=True)
class Answer:
    key: str
    name: str
    reason: str
    errors: str
    """All that is known of its error, in sentences."""
    quantities: list[Quantity]
    command: str

    @property
    def text(self) -> str:
        return f"Take {self.name}: {self.reason}. {self.errors}"


def find_answer(study: Study) -> Answer | None:
    if not (recommended := recommend(study)):
        return None
    point, budget = recommended.point, study.settings.ladder[recommended.point.rung]
    assert point.outcome and point.outcome.score
    images = counted(sum(point.outcome.score.counts), "validation image")
    errors = f"After {budget.length} it had {point.known_error:.2f}% error on {images}"
    if scores := study.confirmed_scores(point.rung).get(point.key, {}).values():
        confirmed = mean(each.error for each in scores)
        errors += f", and {confirmed:.2f}% on other images with {counted(len(scores), 'fresh seed')}"
    error = Quantity(f"{point.known_error:.2f}", "%", "short-run error")
    own_runs = ([run for run in runs if run.key == point.key] for runs in runs_on_own_data(study))
    if runs := next((runs for runs in own_runs if runs and runs[0].epochs > budget.epochs), None):
        error = Quantity(f"{mean(run.score.error for run in runs):.2f}", "%", f"{runs[0].split} error")
        errors += (
            f". Retrained for {runs[0].length} with {counted(len(runs), 'seed')}, it had {error.value}% {error.label}"
        )
    quantities = [error, *_costs(point.latency, point.trial.candidate.costs)]
    command = study.location.retrain_command(point.trial.number)
    return Answer(point.key, point.label, recommended.reason, f"{errors}.", quantities, command)


def _costs(latency: float | None, costs: Costs) -> list[Quantity]:
    timed = [Quantity(milliseconds(latency), "ms", "latency")] if latency else []
    return [
        *timed,
        Quantity(short_count(costs.params), "", "parameters"),
        Quantity(short_count(costs.macs), "", "MACs"),
    ]


def why_no_front(study: Study) -> str:
    if any(study.exclusion(point) == "not timed" for point in study.points):
        return "There is no front yet: the trials are kept, but they have not been timed."
    if all(point.trial.state == "running" for point in study.points):
        return "There is no front yet: no trial has ended."
    if all(point.error is None for point in study.points):
        return "There is no front: every trial that has ended has failed."
    return "There is no front: no trial is both within the limits and better than guessing."
