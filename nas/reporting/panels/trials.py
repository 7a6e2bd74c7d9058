"""The table of all trials."""

from nas.reporting.exhibits import Panel, Row, Table, number
from nas.reporting.findings import Findings
from nas.reporting.tables import ERROR, USELESS, note_on, point_costs, without_empty_columns
from nas.reporting.tabs import rung_tabs
from nas.storage.studies.points import Point, useful


def trials_panel(findings: Findings) -> Panel:
    study, tabs = findings.study, rung_tabs(findings.study, "Search")
    # A column for each rung, so that sorting never sets errors of different budgets against each other.
    errors = {
        f"error % after {tab.label}" if tabs[1:] else "error %": {
            point.key: point.error for point in study.points_at(rung)
        }
        for rung, tab in enumerate(tabs)
    }
    choices = set(useful(study.front))
    useless = set(study.front) - choices

    def row(point: Point) -> Row:
        roles = [*findings.roles.get(point.key, ()), *["front"] * (point in choices)]
        return (
            {"network": findings.names[point.key], "role": ", ".join(roles)}
            | {title: number(column.get(point.key), ERROR) for title, column in errors.items()}
            | point_costs(point)
            | {"training s": number(study.train_seconds(point) or None, "{:,.1f}")}
            | {"wiring": findings.families[point.key] if point.trial.candidate.architecture.blocks else "from outside"}
            | {"note": note_on(study, point) or USELESS * (point in useless)}
        )

    points = sorted(study.points, key=lambda point: (-point.rung, point.error is None, point.error))
    caption = findings.caption(findings.training(*range(len(tabs))))
    rows, keys = without_empty_columns(list(map(row, points))), [point.key for point in points]
    note = "Of those that trained longest, the most accurate come first. A row opens its network, and a heading sorts."
    return Panel(
        "All trials", note, [Table("trials", "Short-run validation errors and costs", caption, rows, keys)] * bool(rows)
    )
