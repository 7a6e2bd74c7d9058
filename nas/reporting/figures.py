"""Plotly figures of a report's values, as plain JSON: validating 2,000 points a plot would take seconds."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

from nas.reporting.panels.effects import Effect
from nas.reporting.panels.pareto import INTERPOLATION, Axis, PlotPoint, View
from nas.system.wording import short_count
from search_spaces.wiring import FAMILIES

Figure = dict[str, Any]

INK, BLUE, ORANGE = "#1c2430", "#0072B2", "#E69F00"
# Okabe and Ito's colours. Families that share one differ in their symbol.
FAMILY_STYLES = {
    "other": ("#8b95a1", "circle"),
    INTERPOLATION: ("#56B4E9", "circle"),
    "dense": (BLUE, "square"),
    "parity": (ORANGE, "diamond"),
    "power-of-two": ("#009E73", "triangle-up"),
    "densenet": (BLUE, "cross"),
    "logarithmic": ("#009E73", "triangle-down"),
    "nearest-farthest": ("#CC79A7", "x"),
    "harmonic": ("#D55E00", "pentagon"),
    "chain": ("#CC79A7", "hexagram"),
}
_FEW = 5


def pareto_figure(view: View, axis: Axis) -> Figure:
    marks = {mark.key: mark for mark in view.marks if mark.key in axis.values}

    def positions(chosen: Sequence[PlotPoint]) -> Figure:
        return {"x": [axis.values[mark.key] for mark in chosen], "y": [mark.error for mark in chosen]}

    lines = {"mode": "lines", "hoverinfo": "skip"}
    values, stairs = [axis.values[key] for key in marks], positions(view.staircase(axis))
    if stairs["x"]:  # The last step runs on to the dearest point, so that all it beats lie above the line.
        stairs = {"x": [*stairs["x"], max(values)], "y": stairs["y"] + stairs["y"][-1:]}
    traces = [lines | stairs | {"name": "front", "line": {"shape": "hv", "color": INK, "width": 1.5}}]
    if len(path := [marks[key] for key in view.path if key in marks]) > 1:
        style = {"dash": "dot", "color": FAMILY_STYLES[INTERPOLATION][0], "width": 2}
        traces.append(lines | positions(path) | {"name": "path", "line": style})
    size = 10 if len(marks) < 200 else 5
    for family in ("other", INTERPOLATION, *FAMILIES):
        colour, symbol = FAMILY_STYLES.get(family, FAMILY_STYLES["other"])
        if members := [mark for mark in marks.values() if mark.family == family]:
            trace = positions(members) | {
                "mode": "markers",
                "name": "other wirings" if family == "other" else family,
                "customdata": [mark.key for mark in members],
                "hovertext": [escape(mark.name, quote=False) for mark in members],
                "hovertemplate": "%{hovertext}<br>%{y:.2f}% at %{x:,.4~r}<extra></extra>",
                "marker": {
                    "color": colour,
                    "opacity": 0.9,
                    "symbol": symbol
                    if all(m.eligible for m in members)
                    else [symbol + "-open" * (not m.eligible) for m in members],
                    "size": [13 if mark.pinned else 10 if mark.on_front else size for mark in members],
                    "line": {
                        "color": INK,
                        "width": [1.5 if mark.on_front or not mark.eligible else 0 for mark in members],
                    },
                },
            }
            if any(mark.margin for mark in members):
                trace["error_y"] = {"array": [mark.margin for mark in members], "color": colour, "thickness": 1.2}
            traces.append(trace)
    layout = layout_with(escape(axis.title, quote=False).replace(": ", "<br>", 1), view.error_title)
    layout["xaxis"] |= {"type": "log", **_log_ticks(values)}
    if marks:
        layout["annotations"], layout["yaxis"]["range"] = _labels(list(marks.values()), axis)
    return {"data": traces, "layout": layout}


def effects_figure(effects: Sequence[Effect]) -> Figure:
    def bars(name: str, colour: str, correlations: list[float]) -> Figure:
        opacity = [
            1 if abs(value) > effect.chance else 0.35 for value, effect in zip(correlations, effects, strict=True)
        ]
        names = [escape(effect.setting, quote=False) for effect in effects]
        bar = {"type": "bar", "orientation": "h", "hovertemplate": "%{y}: %{x:.2f}"}
        return bar | {"name": name, "x": correlations, "y": names, "marker": {"color": colour, "opacity": opacity}}

    layout = layout_with("Rank correlation", "")
    layout["xaxis"] |= {"range": [-1, 1], "zeroline": True}
    layout["yaxis"] |= {"autorange": "reversed", "type": "category", "showgrid": False}
    traces = [bars("error", BLUE, [e.error for e in effects]), bars("latency", ORANGE, [e.latency for e in effects])]
    return {"data": traces, "layout": layout}


def progress_figure(progress: Sequence[tuple[float, float]]) -> Figure:
    trace = {"x": [round(seconds / 60, 3) for seconds, _ in progress], "y": [volume for _, volume in progress]}
    style = {"mode": "lines+markers" if len(progress) < 100 else "lines", "line": {"shape": "hv", "color": BLUE}}
    return {
        "data": [trace | style],
        "layout": layout_with("Minutes of training", "Hypervolume") | {"showlegend": False},
    }


def layout_with(x_title: str = "", y_title: str = "") -> Figure:
    axis = {"gridcolor": "#e7eaee", "zeroline": False, "automargin": True}
    return {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 50, "r": 10, "t": 24, "b": 45},
        "hovermode": "closest",
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"},
        "xaxis": axis | {"title": {"text": x_title, "standoff": 8}},
        "yaxis": axis | {"title": {"text": y_title, "standoff": 8}},
    }


def _log_ticks(values: Sequence[float]) -> Figure:
    """Plotly's own would read "2, 5, 100, 2, 5"."""
    low, high = min(values, default=1) / 1.15, max(values, default=1) * 1.15
    for steps in ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1,)):
        ticks = [tick for power in range(-3, 13) for step in steps if low <= (tick := step * 10.0**power) <= high]
        if len(ticks) <= 8:
            break
    return {"tickvals": ticks, "ticktext": [short_count(tick) if tick >= 1e4 else f"{tick:g}" for tick in ticks]}


def _labels(marks: Sequence[PlotPoint], axis: Axis) -> tuple[list[Figure], list[float]]:
    """The pins' names, or all where there are few, in rows above the points; and the range that holds them."""
    low = min(mark.error - (mark.margin or 0) for mark in marks)
    high = max(mark.error + (mark.margin or 0) for mark in marks)
    row_height = 0.085 * (high - low or 1)
    x = {mark.key: math.log10(axis.values[mark.key]) for mark in marks}
    middle = (min(x.values()) + max(x.values())) / 2
    # Each label leans inwards, and outer ones stand higher, so that no line crosses a name on its own side.
    named = sorted((m for m in marks if m.pinned or len(marks) <= _FEW), key=lambda m: abs(x[m.key] - middle))
    labels = [
        {
            "text": escape(mark.name, quote=False),
            "x": x[mark.key],
            "y": mark.error,
            "ax": 0,
            "ay": high + row * row_height,
            "ayref": "y",
            "xanchor": "right" if x[mark.key] > middle else "left",
            "arrowhead": 0,
            "arrowwidth": 1,
            "arrowcolor": "#aab2bc",
            "standoff": 7,
            "font": {"weight": 600 if mark.pinned else 400},
        }
        for row, mark in enumerate(named, 1)
    ]
    return labels, [low - row_height, high + (len(named) + 0.7) * row_height]
