"""Rows of text, for tables in the terminal and in the report."""

from collections.abc import Mapping, Sequence

from nas.reporting.exhibits import Row, number
from nas.reporting.intervals import MeanError
from nas.reporting.panels.gains import gains_over_pins
from nas.reporting.panels.retrained import Retrained
from nas.storage.runs.result import RunResult
from nas.storage.studies.points import Point, useful
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted, milliseconds, short_count
from nas.timing.setup import Setup

ERROR, SIGNED, FACTOR = "{:.2f}", "{:+.2f}", "{:.2f}×"
USELESS = "over twice the best error, and 10 points more"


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
    """Of the networks that someone might choose. `left_off_front` speaks of the others."""
    return [
        {"trial": str(point.trial.number), "name": point.name + " (pin)" * point.pinned}
        | {"error %": number(point.error, ERROR)}
        | point_costs(point)
        for point in useful(study.highest_front(setup) if setup else study.front)
    ]


def left_off_front(front: Sequence[Point]) -> str:
    count = len(front) - len(useful(front))
    return f"This leaves out {counted(count, 'cheaper network')} with {USELESS}." if count else ""


def point_costs(point: Point) -> Row:
    costs = point.trial.candidate.costs
    return cost_cells(point.latency, costs.params, costs.macs)


def cost_cells(latency: float | None, params: int, macs: int) -> Row:
    return {
        "latency ms": number(latency, milliseconds),
        "parameters": number(params, short_count),
        "MACs": number(macs, short_count),
    }


def error_cells(mean: MeanError, seeds: int) -> Row:
    bounds = {"at least": number(mean.low, ERROR), "at most": number(mean.high, ERROR)}
    return {"seeds": number(seeds), "error %": number(mean.error, ERROR)} | bounds


def error_rows(group: Sequence[Retrained], latencies: Mapping[str, float]) -> list[Row]:
    return without_empty_columns(
        [
            {"name": each.first.name}
            | error_cells(each.mean, len(each.runs))
            | cost_cells(latencies.get(each.first.key), each.first.params, each.first.macs)
            for each in group
        ]
    )


def difference_rows(group: Sequence[Retrained], latencies: Mapping[str, float]) -> list[Row]:
    def speed(key: str, base: str) -> float | None:
        return latencies[base] / latencies[key] if {key, base} <= latencies.keys() else None

    return without_empty_columns(
        [
            {
                "name": each.first.name,
                "against": base.name,
                "speed": number(speed(each.first.key, base.key), FACTOR),
                "error, points": number(gap.mean, SIGNED),
                "at least": number(gap.low, SIGNED),
                "at most": number(gap.high, SIGNED),
                "beyond noise": "yes" if gap.is_clear else "can't tell",
            }
            for each in group
            for base, gap in each.differences
        ]
    )


def gain_rows(study: Study) -> list[Row]:
    cheaper = "speed" if study.settings.main_cost == "latency" else study.settings.cheaper
    return [
        {
            "pin": gain.pin.label,
            cheaper: number(gain.factor, FACTOR),
            "error, points": number(gain.gap, SIGNED),
            "seen after": gain.basis,
        }
        for gain in gains_over_pins(study)
    ]


def class_rows(run: RunResult) -> list[Row]:
    confusions = reversed(counts.most_common()) if (counts := run.score.confusions()) else ()
    usual = {label: f"{run.classes[guess].name} ({count:,})" for (label, guess), count in confusions}
    return without_empty_columns(
        [
            {
                "class": each.name,
                "images": number(each.count),
                "recall %": number(each.recall, "{:.1f}"),
                "most often taken for": usual.get(label, ""),
            }
            for label, each in enumerate(run.classes)
        ]
    )


def without_empty_columns(rows: Sequence[Row]) -> list[Row]:
    kept = [column for column in rows[0] if any(row[column] for row in rows)] if rows else []
    return [{column: row[column] for column in kept} for row in rows]
