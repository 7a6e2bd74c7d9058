"""A study's trials and a comparison of runs as CSV files."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from statistics import mean
from typing import Any

import pandas as pd

from nas.reporting.panels.retrained import Retrained
from nas.reporting.panels.verdicts import confirmed_scores
from nas.reporting.tables import note_on
from nas.stats.comparison import Difference
from nas.storage.runs.result import RunResult
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study
from nas.system.files import write_whole
from nas.timing.setup import Setup
from search_spaces.wiring import count_links


def write_trials(study: Study) -> Path:
    front, confirmed, settings = set(study.front), confirmed_scores(study), study.settings

    def row(point: Point) -> dict[str, Any]:
        trial, outcome, seeds = point.trial, point.trial.outcome, confirmed.get(point.key, {}).values()
        architecture, costs = trial.candidate.architecture, trial.candidate.costs
        return {
            "trial": trial.number,
            "name": point.name,
            "state": trial.state,
            "pinned": point.pinned,
            "val_error": point.error,
            "latency_ms": point.latency,
            "params": costs.params,
            "macs": costs.macs,
            "train_seconds": outcome and outcome.train_seconds,
            "on_front": point in front,
            "val_loss": outcome and outcome.score and outcome.score.loss,
            "confirmed_error": round(mean(score.error for score in seeds), 4) if seeds else None,
            "confirmed_seeds": len(seeds),
            "family": architecture.family,
            "links": sum(count_links(block.sources) for block in architecture.blocks),
            "note": note_on(study, point),
            "key": point.key,
            "data": settings.data.label,
            "budget": settings.budget.label,
            "latency_setup": study.setup.label,
        }

    study.location.claim_folder()
    write_whole(path := study.location.table, _as_csv([row(point) for point in study.points]))
    return path


def write_comparison(group: Sequence[Retrained], wanted: Path) -> Path:
    """As `wanted`, or under the next free number if that holds another comparison."""
    setup = group[0].first.latency_setup
    text = _as_csv(
        [_comparison_row(each, base, gap, setup) for each in group for base, gap in each.differences or [(None, None)]]
    )
    path, numbers = wanted, count(2)
    while path.exists() and path.read_bytes() != text.encode():
        path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
    write_whole(path, text)
    return path


def _comparison_row(network: Retrained, base: RunResult | None, gap: Difference | None, setup: Setup) -> dict[str, Any]:
    run = network.first
    return {
        "name": run.name,
        "seeds": len(network.runs),
        **_interval("test_error" if run.split == "test" else "val_error", network.error, network.margin),
        "compared_with": base and base.name,
        **_interval("difference", gap.mean if gap else None, gap.margin if gap else None),
        "beyond_noise": gap.is_clear if gap else None,
        "latency_ms": network.latency and round(network.latency, 4),
        "latency_setup": setup.label,
        "params": run.params,
        "macs": run.macs,
        "conditions": run.conditions,
    }


def _interval(column: str, centre: float | None, margin: float | None) -> dict[str, float | None]:
    low = high = None
    if centre is not None and margin is not None:
        low, high = round(centre - margin, 4), round(centre + margin, 4)
    return {column: None if centre is None else round(centre, 4), f"{column}_low": low, f"{column}_high": high}


def _as_csv(rows: list[dict[str, Any]]) -> str:
    def as_text(cell: Any) -> Any:
        """A spreadsheet runs a cell that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    return pd.DataFrame(rows).map(as_text).to_csv(index=False, lineterminator="\n")
