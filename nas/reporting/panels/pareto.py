"""The views of error against cost. Errors that were measured in different ways are in different views."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nas.reporting.exhibits import Choice, Figure, Table, number, slugs
from nas.reporting.figures.pareto import INTERPOLATION, OTHER, Cost, ParetoPlot, PlotPoint
from nas.reporting.findings import Findings
from nas.reporting.intervals import MeanError
from nas.reporting.panels.retrained import Retrained, own_latencies, ranking_agreement
from nas.reporting.tables import (
    ERROR,
    difference_rows,
    error_cells,
    error_rows,
    left_off_front,
    point_costs,
    without_empty_columns,
)
from nas.reporting.tabs import Tab, retrained_tabs, rung_tabs
from nas.storage.studies.points import Point, useful
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted

_HEIGHT = 540
_BARS, _INTERVALS = ". Bars are 95% intervals of each mean", ", with 95% intervals"


@dataclass(frozen=True)
class View:
    tab: Tab
    note: str
    marks: list[PlotPoint]
    plots: Choice
    tables: list[Table]

    @property
    def name(self) -> str:
        return self.tab.name


def make_views(findings: Findings) -> list[View]:
    study = findings.study
    views = [
        *(_search_view(findings, rung, tab) for rung, tab in enumerate(rung_tabs(study, "Search"))),
        *(_confirmed_view(findings, rung, tab) for rung, tab in enumerate(rung_tabs(study, "Confirmed"))),
        *(_retrained_view(findings, *each) for each in zip(findings.retrained, retrained_tabs(findings), strict=True)),
    ]
    return [view for view in views if view.marks]


def _search_view(findings: Findings, rung: int, tab: Tab) -> View:
    study, settings = findings.study, findings.study.settings
    # A pin stands in for its twin on the path.
    pins = {pin.twin_key: pin.key for pin in settings.pins}
    interpolations = settings.space.path(settings.data.shape, len(settings.data.classes))
    path = [pins.get(each.twin_key, each.key) for each, _ in interpolations]
    front, marks = study.front_at(rung), []
    for point in study.points_at(rung):
        if point.error is not None:
            mark = _mark(findings, point.key, MeanError(point.error))
            family = INTERPOLATION if mark.family == OTHER and point.key in path else mark.family
            marks.append(replace(mark, family=family, eligible=not study.exclusion(point), on_front=point in front))
    decides = findings.is_recommended_by_margin and findings.recommended and findings.recommended.rung == rung
    band = (front[0].known_error, front[0].known_error + settings.margin) if decides else None
    note = (
        f"{counted(len(marks), 'network')}, each trained for {settings.ladder[rung].length} with one seed. Such errors "
        "rank networks roughly, and are far above what a full training reaches."
    )
    if findings.recommended and findings.recommended.rung > rung:
        note += f" The recommendation comes from {settings.ladder[findings.recommended.rung].length}."
    plot = ParetoPlot(
        marks, f"Validation error after {tab.label}, %", findings.families.values(), () if rung else path, band
    )
    plots = _plots(findings, tab, plot, _study_costs(study), findings.training(rung))
    return View(tab, note, marks, plots, [_front_table(findings, front, tab)] if front else [])


def _front_table(findings: Findings, front: Sequence[Point], tab: Tab) -> Table:
    choices, rung = useful(front), front[0].rung
    rows = [
        {"network": findings.names[point.key], "role": ", ".join(findings.roles.get(point.key, ()))}
        | {"error %": number(point.error, ERROR)}
        | point_costs(point)
        for point in choices
    ]
    length, keys = findings.study.settings.ladder[rung].length, [point.key for point in choices]
    title = f"The front after {length}, in all objectives. {left_off_front(front)}".rstrip(". ")
    caption = findings.caption(findings.training(rung))
    return Table(f"{tab.id}-front", title, caption, without_empty_columns(rows), keys, view=tab.id)


def _confirmed_view(findings: Findings, rung: int, tab: Tab) -> View:
    study = findings.study
    scores = study.confirmed_scores(rung)
    points = [point for point in study.points_at(rung) if point.key in scores]
    means = {point.key: MeanError.of(list(scores[point.key].values())) for point in points}
    marks = [replace(_mark(findings, each.key, means[each.key]), eligible=not study.exclusion(each)) for each in points]
    has_bars = any(mean.margin for mean in means.values())
    bars = _BARS * has_bars
    note = f"The same short training on fresh seeds, scored on images that had no part in the selection{bars}."
    training = f"{findings.training(rung)}, on fresh seeds"
    rows = [
        {"network": findings.names[each.key]} | error_cells(means[each.key], len(scores[each.key])) | point_costs(each)
        for each in points
    ]
    title = f"Errors on fresh seeds after {study.settings.ladder[rung].length}" + _INTERVALS * has_bars
    table = Table(
        f"{tab.id}-errors", title, findings.caption(training), without_empty_columns(rows), list(means), view=tab.id
    )
    plot = ParetoPlot(marks, f"Confirmed error after {tab.label}, %", findings.families.values())
    plots = _plots(findings, tab, plot, _study_costs(study), training + bars)
    return View(tab, note, marks, plots, [table])


def _retrained_view(findings: Findings, group: list[Retrained], tab: Tab) -> View:
    study, first, keys = findings.study, group[0].first, [each.first.key for each in group]
    marks = [_mark(findings, each.first.key, each.mean) for each in group]
    # The study's timings come from one round, but hold only for its own image size and classes.
    timed = [cost for cost in _latencies(study) if study.times_like(first.data) and cost.values.keys() >= set(keys)]
    costs = [
        *(timed or [Cost("Latency", own_latencies(group), first.latency_setup.label)]),
        Cost("Parameters", {each.first.key: each.first.params for each in group}),
        Cost("MACs", {each.first.key: each.first.macs for each in group}),
    ]
    has_bars = any(each.margin for each in group)
    training = f"The {first.conditions}" + _BARS * has_bars
    caption, latencies = findings.caption(f"The {first.conditions}", costs[0].setup), costs[0].values
    title = f"Retrained {first.split} errors after {first.length}" + _INTERVALS * has_bars
    tables = [Table(f"{tab.id}-errors", title, caption, error_rows(group, latencies), keys, view=tab.id)]
    if rows := difference_rows(group, latencies):
        compared = [each.first.key for each in group for _ in each.differences]
        tables.append(
            Table(f"{tab.id}-differences", "Differences on paired seeds", caption, rows, compared, view=tab.id)
        )
    plot = ParetoPlot(marks, f"Retrained {first.split} error, %", findings.families.values())
    note = f"{training}. {ranking_agreement(study, group) or ''}"
    return View(tab, note, marks, _plots(findings, tab, plot, costs, training), tables)


def _mark(findings: Findings, key: str, mean: MeanError) -> PlotPoint:
    family, role, front = findings.families.get(key, OTHER), findings.role(key), findings.study.front
    is_named = bool(role or (front and key == front[0].key))  # The recommendation is set against the most accurate.
    return PlotPoint(key, findings.names[key], family, role, mean.error, mean.low, mean.high, is_named=is_named)


def _latencies(study: Study) -> list[Cost]:
    setups = sorted(study.latencies, key=lambda setup: (setup != study.setup, setup.label))
    return [
        Cost(f"Latency: {each.label}" if each != study.setup else "Latency", study.latencies[each], each.label)
        for each in setups
    ]


def _study_costs(study: Study) -> list[Cost]:
    """What "cheaper" means in this study comes first, unless all networks have the same."""
    costs = {point.key: point.trial.candidate.costs for point in study.points}
    by_objective = {
        "latency": _latencies(study),
        "params": [Cost("Parameters", {key: each.params for key, each in costs.items()})],
        "macs": [Cost("MACs", {key: each.macs for key, each in costs.items()})],
    }
    first = "latency" if study.settings.at_macs and study.settings.main_cost == "macs" else study.settings.main_cost
    return [*by_objective.pop(first), *(cost for others in by_objective.values() for cost in others)]


def _plots(findings: Findings, tab: Tab, plot: ParetoPlot, costs: Sequence[Cost], training: str) -> Choice:
    """`plot` against each cost that any of its networks has."""
    figures = {}
    for cost, slug in zip(costs, slugs(cost.name for cost in costs), strict=True):
        if any(mark.key in cost.values for mark in plot.marks):
            title, caption = f"Error against {cost.noun}", findings.caption(training, cost.setup)
            if untimed := sum(mark.key not in cost.values for mark in plot.marks):
                title += f", without the {untimed} not timed yet"
            figures[cost.name] = Figure(f"{tab.id}-{slug}", title, caption, *plot.against(cost), _HEIGHT, view=tab.id)
    return Choice("Cost", figures)
