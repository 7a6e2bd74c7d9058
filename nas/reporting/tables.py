"""Tables: rows of text for the terminal and the report, and CSV files."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from statistics import mean
from typing import Any

import pandas as pd

from nas.files import write_whole
from nas.reporting.retrained import Retrained, compare_runs
from nas.reporting.verdicts import confirmed_scores
from nas.runs.result import RunResult
from nas.study.front import Point, front_of
from nas.study.snapshot import Study
from nas.timing.setup import Setup
from nas.wording import milliseconds, short_count
from search_spaces.wiring import count_links

Row = dict[str, str]


def note_on(study: Study, point: Point) -> str:
    """The reason for a failure, or for being kept off the front."""
    return (point.trial.outcome and point.trial.outcome.failure) or study.exclusion(point) or ""


def describe_point(point: Point) -> str:
    start = f"Trial {point.trial.number}, {point.name}:"
    if point.error is None:
        return f"{start} failed, {point.trial.outcome and point.trial.outcome.failure}"
    latency = f"{milliseconds(point.latency)} ms, " if point.latency else ""
    return f"{start} {point.error:.2f}% error, {latency}{short_count(point.trial.candidate.costs.params)} parameters"


def front_rows(study: Study, setup: Setup | None = None) -> list[Row]:
    front = study.front
    if setup:
        front = front_of([p for p in study.points_in(setup) if not study.exclusion(p)], study.settings.objectives)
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


def comparison_rows(group: Sequence[Retrained]) -> list[Row]:
    rows = []
    for each in group:
        row = {
            "name": each.first.name,
            "seeds": str(len(each.runs)),
            "error %": f"{each.error:.2f}{_plus_minus(each.margin)}",
            "latency ms": milliseconds(each.latency),
            "parameters": short_count(each.first.params),
            "MACs": short_count(each.first.macs),
        }
        if len(group) > 1:
            gap = each.difference
            row[f"minus {group[0].first.name}"] = f"{gap.mean:+.2f}{_plus_minus(gap.margin)}" if gap else ""
            row["beyond noise"] = "" if not gap else "yes" if gap.is_clear else "can't tell"
        rows.append(row)
    return rows


def class_rows(run: RunResult) -> list[Row]:
    return [
        {"class": each.name, "images": str(each.count), "recall %": "" if each.recall is None else f"{each.recall:.1f}"}
        for each in run.classes
    ]


def write_trials(study: Study) -> None:
    front, confirmed, settings = set(study.front), confirmed_scores(study), study.settings
    columns = "trial name state pinned val_error latency_ms params macs train_seconds on_front"
    columns += " val_loss confirmed_error confirmed_seeds family links note key data budget latency_setup"
    rows = []
    for point in study.points:
        trial, outcome, seeds = point.trial, point.trial.outcome, confirmed.get(point.key, {}).values()
        architecture, costs = trial.candidate.architecture, trial.candidate.costs
        rows.append((
            trial.number, point.name, trial.state, point.pinned, point.error, point.latency, costs.params, costs.macs,
            outcome and outcome.train_seconds, point in front, outcome and outcome.score and outcome.score.loss,
            round(mean(score.error for score in seeds), 4) if seeds else None, len(seeds), architecture.family,
            sum(count_links(block.sources) for block in architecture.blocks), note_on(study, point), point.key,
            settings.data.label, settings.budget.label, study.setup.label,
        ))  # fmt: skip
    write_whole(study.location.table, _as_csv(pd.DataFrame(rows, columns=columns.split())))


def write_comparison(runs: Sequence[RunResult], folder: Path) -> Path:
    """As comparison.csv, or under the next free number if that holds another comparison."""
    group = compare_runs(runs)
    rows = [
        {
            "name": each.first.name,
            "seeds": len(each.runs),
            **_interval(f"{'test' if each.first.split == 'test' else 'val'}_error", each.error, each.margin),
            "compared_with": group[0].first.name,
            **_interval("difference", gap.mean if (gap := each.difference) else None, gap.margin if gap else None),
            "beyond_noise": gap.is_clear if gap else None,
            "latency_ms": each.latency,
            "latency_setup": group[0].first.latency_setup.label,
            "params": each.first.params,
            "macs": each.first.macs,
            "conditions": each.first.conditions,
        }
        for each in group
    ]
    text = _as_csv(pd.DataFrame(rows))
    paths = (folder / f"comparison{f'-{number}' * (number > 1)}.csv" for number in count(1))
    write_whole(path := next(p for p in paths if not p.exists() or p.read_bytes() == text.encode()), text)
    return path


def _interval(column: str, centre: float | None, margin: float | None) -> dict[str, float | None]:
    ends = {"": 0, "_low": margin and -margin, "_high": margin}
    return {
        column + end: None if centre is None or step is None else round(centre + step, 4) for end, step in ends.items()
    }


def _plus_minus(margin: float | None) -> str:
    return "" if margin is None else f" ± {margin:.2f}"


def _as_csv(frame: pd.DataFrame) -> str:
    def as_text(cell: Any) -> Any:
        """A spreadsheet runs a cell that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    return frame.map(as_text).to_csv(index=False, lineterminator="\n")
