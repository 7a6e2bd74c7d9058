"""Error against one cost: every network, the front, and the names of those that the answer speaks of."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from nas.reporting.exhibits import Json
from nas.reporting.figures.marks import ROLE_MARKERS, label, network_trace
from nas.reporting.figures.style import BLUE, FAINT, GREEN_WASH, MUTED, OLIVE, PURPLE, SKY, axis, layout, plain
from nas.reporting.findings import Role
from nas.stats.fronts import is_front

INTERPOLATION, OTHER = "interpolation", "other"
_FAMILY_COLOURS = (BLUE, PURPLE, OLIVE)
_FAMILY_SYMBOLS = ("pentagon", "x", "triangle-down", "hourglass", "bowtie", "triangle-left", "hexagram")
_ALL_NAMED, _CROWDED = 8, 200
_LOG_ERRORS_FROM = 5
"""The highest error over the lowest. Beyond it, a few bad networks would flatten all the good ones."""


@dataclass(frozen=True)
class PlotPoint:
    key: str
    name: str
    family: str
    role: Role | None
    error: float
    low: float | None = None
    high: float | None = None
    eligible: bool = True
    """False for one that is over a limit, or no better than guessing."""
    on_front: bool = False
    is_named: bool = False
    """Whether the answer speaks of it."""


@dataclass(frozen=True)
class Cost:
    name: str
    values: Mapping[str, float]
    setup: str = ""
    """Of a latency."""

    @property
    def noun(self) -> str:
        return "latency" if self.setup else "parameters" if self.name == "Parameters" else self.name

    def of(self, mark: PlotPoint) -> float:
        return self.values[mark.key]


@dataclass(frozen=True)
class ParetoPlot:
    marks: Sequence[PlotPoint]
    error_title: str
    families: Collection[str]
    """All of the study's, so that each has one mark in every plot."""
    path: Sequence[str] = ()
    """The keys of the interpolations, in order."""
    band: tuple[float, float] | None = None
    """The errors among which the cheapest is recommended."""

    def against(self, cost: Cost) -> tuple[list[Json], Json]:
        """The traces and the layout, for the networks that have this cost."""
        marks = [mark for mark in self.marks if mark.key in cost.values]
        traces = [
            *_lines(marks, cost, self.path),
            *_family_traces(marks, cost, self.families),
            *_role_traces(marks, cost),
        ]
        return traces, _layout(marks, cost, self.error_title) | {"shapes": [_band(*self.band)] if self.band else []}


def staircase(marks: Sequence[PlotPoint], cost: Cost) -> list[PlotPoint]:
    """The front of error against this cost alone, from the cheapest up."""
    eligible = [mark for mark in marks if mark.eligible]
    values = np.array([(cost.of(mark), mark.error) for mark in eligible]).reshape(-1, 2)
    return sorted((mark for mark, kept in zip(eligible, is_front(values), strict=True) if kept), key=cost.of)


def _lines(marks: Sequence[PlotPoint], cost: Cost, path: Sequence[str]) -> Iterator[Json]:
    line: Json = {"mode": "lines", "hoverinfo": "skip"}
    if len(marks) > 1 and (steps := staircase(marks, cost)):
        # The last step runs on to the dearest point, so that all it beats lie above the line.
        x, y = [*map(cost.of, steps), max(map(cost.of, marks))], [mark.error for mark in (*steps, steps[-1])]
        yield line | {"x": x, "y": y, "name": "front", "line": {"shape": "hv", "color": MUTED, "width": 1.2}}
    by_key = {mark.key: mark for mark in marks}
    if len(walked := [by_key[key] for key in path if key in by_key]) > 1:
        places = {"x": list(map(cost.of, walked)), "y": [mark.error for mark in walked]}
        yield line | places | {"showlegend": False, "line": {"dash": "dot", "color": SKY, "width": 1.5}}


def _family_traces(marks: Sequence[PlotPoint], cost: Cost, known: Collection[str]) -> Iterator[Json]:
    families, is_crowded = defaultdict(list), len(marks) > _CROWDED
    for mark in marks:
        if not mark.role:
            families[mark.family].append(mark)
    fixed = {OTHER: (FAINT, "circle"), INTERPOLATION: (SKY, "cross")}
    in_turn = zip(cycle(_FAMILY_COLOURS), cycle(_FAMILY_SYMBOLS))
    styles = fixed | dict(zip(sorted({*known} - fixed.keys()), in_turn, strict=False))
    for family in sorted(families, key=lambda family: (family != OTHER, family)):
        colour, symbol = styles[family]
        marker = {
            "color": colour,
            "symbol": symbol,
            "size": [4 if is_crowded and not mark.on_front else 8 for mark in families[family]],
            "opacity": 0.7 if is_crowded else 1,
            "line": {
                "color": MUTED,
                "width": [1.2 * (mark.on_front or not mark.eligible) for mark in families[family]],
            },
        }
        yield _trace(families[family], cost, plain(family, 30) + " wiring" * (family not in fixed), marker)


def _role_traces(marks: Sequence[PlotPoint], cost: Cost) -> Iterator[Json]:
    """Drawn last, and listed first."""
    for rank, (role, marker) in enumerate(ROLE_MARKERS.items(), 1):
        if members := [mark for mark in marks if mark.role == role]:
            yield _trace(members, cost, role, marker) | {"legendrank": 0 if role == "recommended" else rank}


def _trace(marks: Sequence[PlotPoint], cost: Cost, name: str, marker: Json) -> Json:
    if not all(mark.eligible for mark in marks):
        marker = marker | {"symbol": [marker["symbol"] + "-open" * (not mark.eligible) for mark in marks]}
    hover = "%{y:.2f}% at " + ("%{x:,.3~r} ms" if cost.setup else f"%{{x:.3~s}} {cost.noun}")
    keys, x, y = [mark.key for mark in marks], list(map(cost.of, marks)), [mark.error for mark in marks]
    trace = network_trace(keys, x, y, hover, name=name, marker=marker)
    if any(mark.high is not None for mark in marks):
        above = [0 if mark.high is None else mark.high - mark.error for mark in marks]
        below = [0 if mark.low is None else mark.error - mark.low for mark in marks]
        trace["error_y"] = {"array": above, "arrayminus": below, "color": marker["color"], "thickness": 1, "width": 3}
    return trace


def _layout(marks: Sequence[PlotPoint], cost: Cost, error_title: str) -> Json:
    errors = [value for mark in marks for value in (mark.low, mark.error, mark.high) if value is not None]
    is_log = 0 < _LOG_ERRORS_FROM * min(errors) < max(errors)
    x = {mark.key: math.log10(cost.of(mark)) for mark in marks}
    y = {error: math.log10(error) if is_log else error for error in errors}
    low, high = _padded(y.values(), 1)
    low -= 0.06 * (high - low)  # The named networks crowd at the bottom, and their labels need room.
    # A little room below 0% keeps a perfect network's mark whole, and is too little for a tick.
    error_range = [low, high] if is_log else [max(low, -high / 30), min(high, 103)]
    title, ticks = ("Latency, ms", ",~g") if cost.setup else (cost.name, "~s")
    named = [mark for mark in marks if mark.is_named or len(marks) <= _ALL_NAMED]
    return layout(
        axis(title, type="log", range=_padded(x.values(), 0.1), tickformat=ticks),
        axis(error_title, type="log" if is_log else "linear", range=error_range, tickformat="~g"),
        showlegend=True,
        annotations=[label(mark.key, mark.name, mark.role, x[mark.key], y[mark.error]) for mark in named],
    )


def _band(low: float, high: float) -> Json:
    across: Json = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": low, "y1": high, "layer": "below"}
    return across | {"fillcolor": GREEN_WASH, "line": {"width": 0}, "name": "margin", "showlegend": True}


def _padded(values: Collection[float], room_for_one: float) -> list[float]:
    room = 0.09 * (max(values) - min(values)) or room_for_one
    return [min(values) - room, max(values) + room]
