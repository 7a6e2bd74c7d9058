"""What mattered in a search, and how it progressed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from nas.stats.comparison import EFFECT_RISK
from nas.stats.fronts import hypervolume, is_front
from nas.storage.studies.points import Point, matrix
from nas.storage.studies.settings import Objective
from nas.storage.studies.snapshot import Study
from search_spaces.space import RULE_SETTINGS
from search_spaces.wiring import density

_MIN_TRIALS = 7
_TREND_DEGREE = 3
_MAX_SETTINGS = 8
_REFERENCE_MARGIN = 1.5


@dataclass(frozen=True)
class Effect:
    """How the trials' errors and latencies go with one setting, as rank correlations among networks of equal MACs."""

    setting: str
    values: dict[str, float]
    error: float
    latency: float
    chance: float
    """A correlation smaller than this could well be chance, given how many settings were looked at."""


def find_effects(study: Study) -> list[Effect]:
    """Each block's density, and then the other settings that go most with the error."""
    points = [point for point in study.points_at(0) if point.error is not None]
    frame = pd.DataFrame([_settings(point) for point in points], index=[point.key for point in points])
    if frame.empty:
        return []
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
        effects.append(Effect(str(name), rounded, correlations["error"], correlations["latency"], chance))
    densities = [effect for effect in effects if effect.setting.endswith("density")]
    others = sorted((effect for effect in effects if effect not in densities), key=lambda e: -abs(e.error) / e.chance)
    return sorted(densities, key=lambda effect: effect.setting) + others[:_MAX_SETTINGS]


def _at_equal_macs(columns: pd.DataFrame) -> pd.DataFrame:
    """Ranks less their trend in the MACs. Otherwise whatever makes a network larger would seem to matter."""
    ranks = columns.rank(pct=True).fillna(0.5)
    trend = np.vander(ranks.pop("macs"), _TREND_DEGREE + 1)
    residuals: pd.DataFrame = ranks - trend @ np.linalg.lstsq(trend, ranks)[0]
    return residuals.round(9)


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


def _as_numbers(column: "pd.Series[float]") -> pd.DataFrame:
    """A choice of names becomes a 0 or 1 for each name; of two names, one says it all."""
    known = column.dropna()
    if not isinstance(next(iter(known)), str):
        return column.astype(float).to_frame()
    return pd.get_dummies(
        known, prefix=str(column.name), prefix_sep=" is ", drop_first=known.nunique() == 2, dtype=float
    )
