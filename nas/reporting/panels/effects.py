"""What mattered: how the trials' errors and latencies go with each setting."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from nas.reporting.exhibits import Choice, Figure, Json, Panel, slugs
from nas.reporting.figures.marks import network_trace
from nas.reporting.figures.style import BLUE, FAINT, ORANGE, PAPER, axis, layout, plain
from nas.reporting.findings import Findings
from nas.stats.comparison import EFFECT_RISK
from nas.storage.studies.points import Point, matrix
from nas.storage.studies.settings import Objective
from nas.storage.studies.snapshot import Study
from search_spaces.space import RULE_SETTINGS
from search_spaces.wiring import density

_MIN_TRIALS = 7
_TREND_DEGREE = 3
_MAX_SETTINGS = 8
_HEIGHT = 440


@dataclass(frozen=True)
class Effect:
    """How the trials' errors and latencies go with one setting, as rank correlations among networks of equal MACs."""

    setting: str
    values: dict[str, float]
    error: float
    latency: float
    chance: float
    """A correlation smaller than this could well be chance, given how many settings were looked at."""


def effects_panel(findings: Findings) -> Panel:
    note = (
        "How error and latency go with each block's density (its share of all possible links) and with the most "
        "telling other settings, among networks of equal MACs at the first rung. Settings vary together in a search, "
        "so these are leads, not causes."
    )
    if not (effects := find_effects(findings.study)):
        return Panel("What mattered", note)
    title, caption = "Rank correlations at equal MACs. Pale bars could be chance", findings.caption()
    by_setting = {
        effect.setting: Figure(
            f"setting-{slug}",
            f"Every trial by {effect.setting}",
            caption,
            *_scatter(findings.study, effect),
            _HEIGHT - 90,
        )
        for effect, slug in zip(effects, slugs(effect.setting for effect in effects), strict=True)
    }
    overview = Figure("effects", title, caption, *_bars(effects), _HEIGHT)
    return Panel("What mattered", note, [overview, Choice("Setting", by_setting)])


def find_effects(study: Study) -> list[Effect]:
    """Each block's density, and then the other settings that go most with the error."""
    points = [point for point in study.points_at(0) if point.error is not None]
    frame = pd.DataFrame([_settings(point) for point in points], index=[point.key for point in points])
    if frame.empty:
        return []
    densities = frame.filter(like=" density")
    if densities.shape[1] > 1 and (densities.nunique(axis=1, dropna=False) == 1).all():  # One wiring in all blocks.
        frame = frame.drop(columns=densities.columns).assign(density=densities.iloc[:, 0])
    frame = pd.concat([_as_numbers(frame[name]) for name in frame], axis=1)
    frame = frame.loc[:, (frame.count() >= _MIN_TRIALS) & (frame.nunique() > 1)]
    columns: tuple[Objective, ...] = ("error", "latency", "macs")
    outcomes = pd.DataFrame(matrix(points, columns), index=frame.index, columns=list(columns))
    effects = []
    for name in frame:
        values = frame[name].dropna()
        correlations = _at_equal_macs(outcomes.loc[values.index].assign(setting=values)).corr()["setting"].fillna(0)
        freedom = len(values) - 2 - _TREND_DEGREE
        t = stdtrit(freedom, 1 - EFFECT_RISK / 2 / (2 * frame.shape[1]))
        chance = float(t / np.sqrt(t**2 + freedom))
        rounded = {str(key): float(f"{value:.4g}") for key, value in values.items()}
        is_timed = all(point.latency for point in points)  # The ranks of a few timings would only mirror the MACs.
        latency = correlations["latency"] if is_timed else 0.0
        effects.append(Effect(str(name), rounded, correlations["error"], latency, chance))
    first = [effect for effect in effects if effect.setting.endswith("density")]
    others = sorted((effect for effect in effects if effect not in first), key=lambda e: -abs(e.error) / e.chance)
    return sorted(first, key=lambda effect: effect.setting) + others[:_MAX_SETTINGS]


def _at_equal_macs(columns: pd.DataFrame) -> pd.DataFrame:
    """Ranks less their trend in the MACs. Otherwise whatever makes a network larger would seem to matter."""
    ranks = columns.rank(pct=True).fillna(0.5)
    trend = np.vander(ranks.pop("macs"), _TREND_DEGREE + 1)
    residuals: pd.DataFrame = ranks - trend @ np.linalg.lstsq(trend, ranks)[0]
    return residuals.round(9)


def _settings(point: Point) -> dict[str, object]:
    """Without the params that the architecture does not use."""
    blocks, params = point.trial.candidate.architecture.blocks, point.trial.params
    settings: dict[str, object] = {f"block{n} density": density(block.sources) for n, block in enumerate(blocks, 1)}
    for name, value in params.items():
        block, _, key = name.rpartition(".")
        absent = block and int(block.removeprefix("block")) > len(blocks)
        wiring = params.get(f"{block}.wiring", params.get("wiring", "rule"))
        if not absent and (key not in RULE_SETTINGS or wiring == "rule"):
            settings[name.replace(".", " ")] = value
    return settings


def _as_numbers(column: pd.Series[float]) -> pd.DataFrame:
    """A choice of names becomes a 0 or 1 for each name; of two names, one says it all."""
    known = column.dropna()
    if not isinstance(next(iter(known)), str):
        return column.astype(float).to_frame()
    return pd.get_dummies(
        known, prefix=str(column.name), prefix_sep=" is ", drop_first=known.nunique() == 2, dtype=float
    )


def _bars(effects: Sequence[Effect]) -> tuple[list[Json], Json]:
    def bars(name: str, marker: Json, values: list[float]) -> list[Json]:
        opacity = [1 if abs(value) > effect.chance else 0.3 for value, effect in zip(values, effects, strict=True)]
        shared: Json = {"type": "bar", "orientation": "h", "name": name, "offsetgroup": name}
        trace: Json = {"x": values, "y": [plain(each.setting, 30) for each in effects], "showlegend": False}
        trace |= {"marker": marker | {"opacity": opacity}, "hovertemplate": "%{y}: %{x:.2f}"}
        # The legend has an empty trace of its own, or it would be as pale as the first bar.
        return [shared | trace, shared | {"x": [None], "y": [None], "marker": marker}]

    hatched = {
        "color": ORANGE,
        "pattern": {"shape": "/", "size": 4, "solidity": 0.7, "bgcolor": PAPER, "fgcolor": ORANGE},
    }
    traces = bars("error", {"color": BLUE}, [each.error for each in effects])
    if any(latencies := [each.latency for each in effects]):
        traces += bars("latency", hatched, latencies)
    xaxis = axis("Rank correlation", range=[-1.02, 1.02], zeroline=True, zerolinecolor=FAINT)
    yaxis = axis(autorange="reversed", type="category", showgrid=False, showline=False, dtick=1)
    return traces, layout(xaxis, yaxis, showlegend=True, bargap=0.3)


def _scatter(study: Study, effect: Effect) -> tuple[list[Json], Json]:
    points = [point for point in study.points_at(0) if point.key in effect.values]
    keys, x = [point.key for point in points], [effect.values[point.key] for point in points]
    marker = {"size": 7, "opacity": 0.8} if len(points) < 200 else {"size": 3, "opacity": 0.5}
    errors, latencies = [point.error for point in points], [point.latency for point in points]
    traces = [
        network_trace(keys, x, errors, "%{y:.2f}%", marker=marker | {"color": BLUE}),
        network_trace(keys, x, latencies, "%{y:,.3~r} ms", marker=marker | {"color": ORANGE}, yaxis="y2"),
    ]
    few = {"tickvals": sorted(set(x))} if len(set(x)) <= 4 else {}
    lower = axis("Latency, ms", domain=[0, 0.46], type="log", tickformat=",~g")
    return traces, layout(axis(effect.setting, anchor="y2", **few), axis("Error, %", domain=[0.54, 1]), yaxis2=lower)
