"""The ranking of a study at one cost, which takes the place of its verdicts."""

from collections.abc import Sequence

from nas.reporting.exhibits import Panel, Row, Table, number
from nas.reporting.findings import Findings
from nas.reporting.ranking import RankedRow
from nas.reporting.tables import ERROR

NOT_RANKED = "No ranking yet: it needs two networks with two fresh seeds each. Search on, with --confirm 5."


def ranking_panel(findings: Findings) -> Panel:
    note = (
        "Mean errors on fresh seeds, and on images that played no part in the search. The last two columns say how "
        "many points a network could be behind the truly best one. Together, they have 95% confidence."
    )
    tables = []
    if ranked := findings.ranking:
        caption, keys = findings.caption(findings.training(ranked[0].point.rung)), [row.point.key for row in ranked]
        tables.append(Table("ranking", "Networks of equal MACs, best first", caption, ranking_rows(ranked), keys))
    return Panel("Ranking at equal cost", note, tables)


def ranking_rows(ranked: Sequence[RankedRow]) -> list[Row]:
    return [
        {
            "rank": number(row.rank),
            "network": row.point.label,
            "wiring": row.wiring,
            "error %": number(row.error, ERROR),
            "seeds": number(row.seeds),
            "behind the best, at least": number(row.low, ERROR),
            "at most": number(row.high, ERROR),
        }
        for row in ranked
    ]
