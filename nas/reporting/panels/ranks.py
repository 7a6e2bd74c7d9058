"""How the networks' ranks moved from each rung to the next."""

from itertools import count

import numpy as np
import pandas as pd

from nas.reporting.exhibits import Figure, Json, Panel
from nas.reporting.figures.marks import ROLE_MARKERS, label, network_trace
from nas.reporting.figures.style import FAINT, axis, layout
from nas.reporting.findings import Findings
from nas.reporting.tabs import rung_tabs
from nas.system.wording import counted

_ALL_NAMED, _CROWDED, _MOST_TICKS = 12, 60, 10


def ranks_panel(findings: Findings) -> Panel:
    note = (
        "The networks that climbed a rung, ranked among themselves by their error before and after. Where many lines "
        "cross, the shorter training was a poor guide to the longer one."
    )
    steps = (_step_to(findings, rung) for rung in range(1, len(findings.study.settings.ladder)))
    return Panel("Ranks between rungs", note, [figure for figure in steps if figure])


def _step_to(findings: Findings, rung: int) -> Figure | None:
    study, tabs = findings.study, rung_tabs(findings.study, "Search")[rung - 1 : rung + 1]
    errors = pd.DataFrame({at: {point.key: point.error for point in study.points_at(at)} for at in (rung - 1, rung)})
    ranks = errors.astype(float).dropna().rank(method="min").astype(int)
    if len(ranks) < 2:
        return None
    pairs = dict(zip(ranks.index, ranks.to_numpy().tolist(), strict=True))
    is_crowded = len(pairs) > _CROWDED
    others = {"color": FAINT, "size": 2 if is_crowded else 7}
    traces = [
        _slopes({key: pair for key, pair in pairs.items() if not findings.role(key)}, others, 0.3 if is_crowded else 1)
    ]
    for role, marker in ROLE_MARKERS.items():
        traces.append(_slopes({key: pair for key, pair in pairs.items() if findings.role(key) == role}, marker, 2))
    named = [key for key in pairs if findings.role(key) or len(pairs) <= _ALL_NAMED]
    labels = [label(key, findings.names[key], findings.role(key), 1, pairs[key][1]) for key in named]
    xaxis = axis(range=[-0.15, 1.5], tickvals=[0, 1], ticktext=[tab.label for tab in tabs], fixedrange=True)
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    room, step = 0.05 * len(pairs), next(step for step in steps if len(pairs) <= _MOST_TICKS * step)
    ticks = sorted({1, *range(step, len(pairs) + 1, step)})
    yaxis = axis("Rank", range=[len(pairs) + room, 1 - room], tickvals=ticks, showgrid=False, fixedrange=True)
    title = f"{counted(len(pairs), 'network')}: {_share_kept(ranks):.0%} of their pairs kept their order"
    caption = findings.caption(findings.training(rung - 1, rung))
    return Figure(
        f"ranks-rung{rung}-to-{rung + 1}",
        title,
        caption,
        traces,
        layout(xaxis, yaxis, annotations=labels),
        view=tabs[1].id,
    )


def _slopes(pairs: dict[str, list[int]], marker: Json, width: float) -> Json:
    """One trace for all of them, with a gap after each."""
    keys, y = [key for key in pairs for _ in range(3)], [rank for pair in pairs.values() for rank in (*pair, None)]
    line = {"color": marker["color"], "width": width}
    return network_trace(
        keys, [0, 1, None] * len(pairs), y, "rank %{y}", mode="lines+markers", marker=marker, line=line
    )


def _share_kept(ranks: pd.DataFrame) -> float:
    """A pair has lost its order only if its lines cross, which those of a tie do not."""
    before, after = (np.sign(np.subtract.outer(each, each)) for each in ranks.to_numpy().T)
    return float((before * after >= 0)[np.triu_indices(len(ranks), 1)].mean())
