"""Rows of text, for tables in the terminal and in the report."""

from collections.abc import Mapping, Sequence

from nas.reporting.panels.retrained import Retrained
from nas.storage.runs.result import RunResult
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study
from nas.system.wording import milliseconds, short_count
from nas.timing.setup import Setup

Row = dict[str, str]


def note_on(study: Study, point: Point) -> str:
    """The reason for a failure, or for being kept off the front."""
    above = study.promotions.get((point.key, point.rung + 1))
    failure = (point.outcome and point.outcome.failure) or (above and f"at the next rung: {above.outcome.failure}")
    return failure or study.exclusion(point) or ""


def describe_point(study: Study, point: Point) -> str:
    rung = f", promoted to {study.settings.ladder[point.rung].length}" * bool(point.rung)
    start = f"Trial {point.trial.number}, {point.name}{rung}:"
    if point.error is None:
        return f"{start} failed, {point.outcome and point.outcome.failure}"
    latency = f"{milliseconds(point.latency)} ms, " if point.latency else ""
    return f"{start} {point.error:.2f}% error, {latency}{short_count(point.trial.candidate.costs.params)} parameters"


def front_rows(study: Study, setup: Setup | None = None) -> list[Row]:
    front = study.highest_front(setup) if setup else study.front
    return [
        {
            "trial": str(point.trial.number),
            "name": point.name + " (pin)" * point.pinned,
            "error %": f"{point.error:.2f}",
            "latency ms": milliseconds(point.latency),
            "parameters": short_count(point.trial.candidate.costs.params),
            "MACs": short_count(point.trial.candidate.costs.macs),
        }
        for point in front
    ]


def error_rows(group: Sequence[Retrained], latencies: Mapping[str, float]) -> list[Row]:
    return [
        {
            "name": each.first.name,
            "seeds": str(len(each.runs)),
            "error %": f"{each.error:.2f}{_plus_minus(each.margin)}",
            "latency ms": milliseconds(latencies.get(each.first.key)),
            "parameters": short_count(each.first.params),
            "MACs": short_count(each.first.macs),
        }
        for each in group
    ]


def difference_rows(group: Sequence[Retrained], latencies: Mapping[str, float]) -> list[Row]:
    def speed(key: str, base: str) -> str:
        return f"{latencies[base] / latencies[key]:.2f}×" if {key, base} <= latencies.keys() else ""

    return [
        {
            "name": each.first.name,
            "against": base.name,
            "speed": speed(each.first.key, base.key),
            "error, points": f"{gap.mean:+.2f}" + ("" if gap.low is None else f" ({gap.low:+.2f} to {gap.high:+.2f})"),
            "beyond noise": "yes" if gap.is_clear else "can't tell",
        }
        for each in group
        for base, gap in each.differences
    ]


def class_rows(run: RunResult) -> list[Row]:
    return [
        {"class": each.name, "images": str(each.count), "recall %": "" if each.recall is None else f"{each.recall:.1f}"}
        for each in run.classes
    ]


def _plus_minus(margin: float | None) -> str:
    return "" if margin is None else f" ± {margin:.2f}"
