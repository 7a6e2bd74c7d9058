"""A study's trials and conclusions, and a comparison of runs as CSV files."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from statistics import mean
from typing import Any

from nas.reporting.names import family_name
from nas.reporting.panels.retrained import Retrained
from nas.reporting.panels.verdicts import Verdict, judge_pins
from nas.reporting.ranking import RankedRow, rank_networks
from nas.reporting.tables import note_on
from nas.stats.comparison import Difference
from nas.storage.runs.result import RunResult
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study
from nas.system.files import write_whole
from nas.timing.setup import Setup
from search_spaces.wiring import count_links

_VERDICT_COLUMNS = ["pin", "verdict", "rival", "speed", "difference", "bound", "epochs", "seeds"]
_RANKING_COLUMNS = ["rank", "trial", "name", "wiring", "error", "behind_low", "behind_high", "epochs", "seeds"]


def write_trials(study: Study) -> Path:
    front, settings = set(study.front), study.settings
    confirmed = list(map(study.confirmed_scores, range(len(settings.ladder))))

    def row(point: Point) -> dict[str, Any]:
        trial, outcome, seeds = point.trial, point.outcome, confirmed[point.rung].get(point.key, {}).values()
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
            "train_seconds": study.train_seconds(point),
            "on_front": point in front,
            "val_loss": outcome and outcome.score and outcome.score.loss,
            "confirmed_error": round(mean(score.error for score in seeds), 4) if seeds else None,
            "confirmed_seeds": len(seeds),
            "family": family_name(settings.space, architecture),
            "links": sum(count_links(block.sources) for block in architecture.blocks) or None,
            "note": note_on(study, point),
            "key": point.key,
            "data": settings.data.label,
            "budget": settings.ladder[point.rung].label,
            "latency_setup": study.setup.label,
            "epochs": settings.ladder[point.rung].epochs,
        }

    study.location.claim_folder()
    write_whole(path := study.location.table, as_csv([row(point) for point in study.points]))
    return path


def conclusions_file(study: Study) -> Path:
    return study.location.ranking if study.settings.at_macs else study.location.verdicts


def write_conclusions(study: Study) -> Path:
    """The verdicts, or at equal cost the ranking."""
    study.location.claim_folder()
    write_whole(path := conclusions_file(study), _ranking(study) if study.settings.at_macs else _verdicts(study))
    return path


def _ranking(study: Study) -> str:
    def row(ranked: RankedRow) -> dict[str, Any]:
        point = ranked.point
        numbers = map(_rounded, (ranked.error, ranked.low, ranked.high, study.settings.ladder[point.rung].epochs))
        cells = (ranked.rank, point.trial.number, point.name, ranked.wiring, *numbers, ranked.seeds)
        return dict(zip(_RANKING_COLUMNS, cells, strict=True))

    return as_csv(list(map(row, rank_networks(study))), _RANKING_COLUMNS)


def _verdicts(study: Study) -> str:
    def row(verdict: Verdict) -> dict[str, Any]:
        cells = {
            "pin": verdict.pin,
            "verdict": verdict.kind,
            "rival": verdict.rival and verdict.rival.name,
            "speed": _rounded(verdict.speed),
            "seeds": 0,
        }
        if not (evidence := verdict.evidence):
            return cells
        gap = evidence.difference
        judged = {"difference": _rounded(gap.mean), "bound": _rounded(gap.high)}
        return cells | judged | {"epochs": evidence.epochs, "seeds": gap.seeds}

    return as_csv(list(map(row, judge_pins(study))), _VERDICT_COLUMNS)


def write_comparison(group: Sequence[Retrained], wanted: Path) -> Path:
    """As `wanted`, or under the next free number if that holds another comparison."""
    setup = group[0].first.latency_setup
    text = as_csv(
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
        **_interval(
            "test_error" if run.split == "test" else "val_error", network.error, network.mean.low, network.mean.high
        ),
        "compared_with": base and base.name,
        **_interval("difference", *((gap.mean, gap.low, gap.high) if gap else (None,) * 3)),
        "beyond_noise": gap.is_clear if gap else None,
        "latency_ms": _rounded(network.latency),
        "latency_setup": setup.label,
        "params": run.params,
        "macs": run.macs,
        "conditions": run.conditions,
    }


def _interval(column: str, *values: float | None) -> dict[str, float | None]:
    """The centre, and its lower and upper limits."""
    return {column + end: _rounded(value) for end, value in zip(("", "_low", "_high"), values, strict=True)}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 4)


def as_csv(rows: Sequence[Mapping[str, Any]], columns: Iterable[str] = ()) -> str:
    """By default the columns are those of the first row. Cells that a row lacks are empty."""
    writer = csv.DictWriter(text := io.StringIO(), list(columns or (rows[0] if rows else ())), lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _as_text(cell) for column, cell in row.items()} for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
