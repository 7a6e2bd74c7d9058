"""How the front grew as the search went on."""

import numpy as np

from nas.reporting.exhibits import Figure, Json, Panel
from nas.reporting.figures.style import BLUE, axis, layout
from nas.reporting.findings import Findings
from nas.stats.fronts import hypervolume, is_front
from nas.storage.studies.points import matrix
from nas.storage.studies.snapshot import Study

_REFERENCE_MARGIN = 1.5


def progress_panel(findings: Findings) -> Panel:
    note = (
        "How much the first rung's front dominates, with costs on a log scale, up to the error of guessing. "
        "A curve that still climbs says that more trials would pay."
    )
    if len(progress := hypervolume_progress(findings.study)) < 2:
        return Panel("Progress", note)
    trace: Json = {"x": [round(seconds / 60, 3) for seconds, _ in progress], "y": [volume for _, volume in progress]}
    trace |= {"mode": "lines", "line": {"shape": "hv", "color": BLUE}, "hovertemplate": "%{y}<extra></extra>"}
    axes = layout(axis("Minutes of training"), axis("Hypervolume"))
    return Panel(
        "Progress", note, [Figure("progress", "The front's hypervolume", findings.caption(), [trace], axes, 260)]
    )


def hypervolume_progress(study: Study) -> list[tuple[float, float]]:
    """Seconds of training so far, and the hypervolume by then, after each trial."""
    objectives = study.settings.objectives
    trained = [(point, point.trial.outcome) for point in study.points_at(0) if point.trial.outcome]
    eligible = matrix([point for point, _ in trained if not study.exclusion(point)], objectives)
    if not len(eligible):
        return []
    reference = np.array([study.settings.guessing_error, *(_REFERENCE_MARGIN * eligible[:, 1:].max(0))])
    front, seconds, volume, progress = eligible[:0], 0.0, 0.0, []
    for point, outcome in trained:
        seconds += outcome.train_seconds
        row = matrix([point], objectives)
        if not study.exclusion(point) and not (front <= row).all(1).any():
            front = np.vstack([front, row])
            front = front[is_front(front)]
            volume = round(hypervolume(front, reference), 4)
        progress.append((round(seconds, 2), volume))
    return progress
