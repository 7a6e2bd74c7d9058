"""The Pareto plots as values. Errors that were measured in different ways are in different views."""

from dataclasses import dataclass, replace

import numpy as np

from nas.reporting.panels.retrained import Retrained, own_latencies, ranking_agreement, retrained_groups
from nas.reporting.tables import Row, difference_rows, error_rows
from nas.stats.comparison import mean_error
from nas.stats.fronts import is_front
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted

INTERPOLATION = "interpolation"


@dataclass(frozen=True)
class PlotPoint:
    key: str
    name: str
    family: str
    pinned: bool
    error: float
    margin: float | None = None
    eligible: bool = True
    """False for one that is over a limit, or no better than guessing."""
    on_front: bool = False


@dataclass(frozen=True)
class Axis:
    title: str
    values: dict[str, float]


@dataclass(frozen=True)
class View:
    name: str
    error_title: str
    note: str
    marks: list[PlotPoint]
    axes: list[Axis]
    path: tuple[str, ...] = ()
    """The keys of the interpolations, in order."""
    tables: tuple[list[Row], ...] = ()

    def staircase(self, axis: Axis) -> list[PlotPoint]:
        """The front of error against this axis alone, from the cheapest up."""
        marks = [mark for mark in self.marks if mark.eligible and mark.key in axis.values]
        values = np.array([(axis.values[mark.key], mark.error) for mark in marks]).reshape(-1, 2)
        front = (mark for mark, kept in zip(marks, is_front(values), strict=True) if kept)
        return sorted(front, key=lambda mark: axis.values[mark.key])


def make_views(study: Study) -> list[View]:
    rungs = [_rung_view(study, rung) for rung in range(len(study.settings.ladder))]
    confirmed = [_confirmed_view(study, rung, view) for rung, view in enumerate(rungs)]
    views = [*rungs, *confirmed, *(_retrained_view(study, rungs[0], group) for group in retrained_groups(study))]
    return [view for view in views if view.marks]


def _rung_view(study: Study, rung: int) -> View:
    settings, front = study.settings, set(study.front_at(rung))
    # A pin stands in for its twin on the path.
    pins = {pin.twin_key: pin.key for pin in settings.pins}
    path = tuple(pins.get(each.twin_key, each.key) for each, _ in settings.space.path(settings.data.shape))
    marks = []
    for point in study.points_at(rung):
        if point.error is not None:
            family = point.trial.candidate.architecture.family
            family = INTERPOLATION if family == "other" and point.key in path else family
            marks.append(
                PlotPoint(
                    point.key,
                    point.name,
                    family,
                    point.pinned,
                    point.error,
                    None,
                    not study.exclusion(point),
                    point in front,
                )
            )
    setups = sorted(study.latencies, key=lambda setup: (setup != study.setup, setup.label))
    costs = {point.key: point.trial.candidate.costs for point in study.points}
    axes = [
        *(Axis(f"Latency in ms: {setup.label}", study.latencies[setup]) for setup in setups),
        Axis("Parameters", {key: each.params for key, each in costs.items()}),
        Axis("MACs", {key: each.macs for key, each in costs.items()}),
    ]
    note = (
        f"One seed, after {settings.ladder[rung].label}, on held-back images of {settings.data.label}. These errors "
        "rank networks roughly. They are not what a full training reaches."
    )
    return View(_named("Search", study, rung), "Short-run validation error, %", note, marks, axes, () if rung else path)


def _confirmed_view(study: Study, rung: int, search: View) -> View:
    means = {key: mean_error(list(scores.values())) for key, scores in study.confirmed_scores(rung).items()}
    marks = [
        replace(mark, error=means[mark.key][0], margin=means[mark.key][1], on_front=False)
        for mark in search.marks
        if mark.key in means
    ]
    note = (
        f"The same short training ({study.settings.ladder[rung].label}) on fresh seeds, scored on other held-back "
        f"images of {study.settings.data.label}. Bars are 95% intervals of each mean. Only the verdicts compare."
    )
    return View(
        _named("Confirmed", study, rung), "Short-run error on the confirming split, %", note, marks, search.axes
    )


def _named(kind: str, study: Study, rung: int) -> str:
    ladder = study.settings.ladder
    return kind + f": {ladder[rung].length}" * (len(ladder) > 1)


def _retrained_view(study: Study, search: View, group: list[Retrained]) -> View:
    searched, first = {mark.key: mark for mark in search.marks}, group[0].first
    marks = [
        replace(
            searched.get(each.first.key) or PlotPoint(each.first.key, each.first.name, "other", False, 0),
            error=each.error,
            margin=each.margin,
            on_front=False,
            eligible=True,
        )
        for each in group
    ]
    # The study's timings come from one round, but hold only for its own image size and classes.
    same_shape = study.times_like(first.data)
    axes = [axis for axis in search.axes[:-2] if same_shape and all(mark.key in axis.values for mark in marks)]
    if not axes:
        axes = [Axis(f"Latency in ms: {first.latency_setup.label}", own_latencies(group))]
    axes.append(Axis("Parameters", {each.first.key: each.first.params for each in group}))
    axes.append(Axis("MACs", {each.first.key: each.first.macs for each in group}))
    tables = error_rows(group, axes[0].values), difference_rows(group, axes[0].values)
    note = f"The {first.conditions}. {axes[0].title}. {ranking_agreement(study, group) or ''}"
    name = f"Retrained: {first.split}, {counted(first.epochs, 'epoch')} of {first.recipe.name}"
    if first.data.fingerprint != study.settings.data.fingerprint:
        name += f" on {first.data.name}"
    return View(name, f"Retrained {first.split} error, %", note, marks, axes, tables=tuple(filter(None, tables)))
