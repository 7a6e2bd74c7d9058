"""From what a user asks for, and what is stored, to a study's settings."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import torch

from nas.data.description import DataInfo
from nas.data.splits import SearchSplits
from nas.stats.scores import guessing_error
from nas.storage.studies.settings import (
    Limits,
    Objective,
    SamplerName,
    StudySettings,
)
from nas.system.wording import short_count
from nas.workflows.options import (
    DEFAULT_MARGIN,
    DEFAULT_OBJECTIVES,
    DEFAULT_SAMPLER,
    DEFAULT_SEED,
    DEFAULT_SPACE,
    DEFAULT_TRIALS,
    SearchRequest,
)
from nas.workflows.searching.budgets import FEWEST_TO_CONFIRM, NetworkSizes, choose_ladder, default_seeds
from search_spaces.errors import InputError, look_up
from search_spaces.space import BUILT_IN_SPACES, Space, load_space

_COUNT_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "b": 1e9}
_TIME_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def time_limit(request: SearchRequest) -> float:
    return _quantity("--time", request.time, _TIME_UNITS, "90s, 30m or 1.5h") or math.inf


def choose_space(request: SearchRequest, stored: StudySettings | None) -> Space:
    if stored and request.space is None and not request.rules:
        return stored.space
    return load_space(request.space or DEFAULT_SPACE, request.rules)


def superseded_space(request: SearchRequest, space: Space, begun: StudySettings | None) -> Space | None:
    """The study's own copy of a built-in space that has changed since, so that the study's command still goes on."""
    is_built_in = str(request.space or DEFAULT_SPACE) in BUILT_IN_SPACES
    if begun and is_built_in and begun.space.name == space.name and begun.space.identity != space.identity:
        return begun.space
    return None


def chosen_settings(request: SearchRequest, space: Space, stored: StudySettings | None) -> dict[str, Any]:
    """The settings that need no data, so that a mistake in them is found before any is loaded."""
    if request.max_latency is not None and request.latency_batch is None and not stored:
        raise InputError("--max-latency needs --latency-batch with it: a limit for 1 image is not one for 100.")
    given = {
        "latency": request.max_latency,
        "params": _quantity("--max-params", request.max_params, _COUNT_UNITS, "500k or 2M"),
        "macs": _quantity("--max-macs", request.max_macs, _COUNT_UNITS, "20M or 1G"),
    }
    limits = (stored.limits.given if stored else {}) | {k: v for k, v in given.items() if v is not None}
    sampler = _first(request.sampler, stored.sampler if stored else None, DEFAULT_SAMPLER)
    at_macs = _quantity("--at-macs", request.at_macs, _COUNT_UNITS, "20M or 1G")
    at_macs = at_macs or (stored.at_macs if stored else None) or space.at_macs
    usual = "error" if at_macs else DEFAULT_OBJECTIVES
    objectives = _objectives(_first(request.objectives, stored.objectives if stored else None, usual))
    if at_macs and (given["macs"] or (request.objectives and "macs" in objectives)):
        raise InputError(
            f"Every network here has {short_count(at_macs)} MACs, so they can be neither limited nor an objective. "
            "To change that cost, give --at-macs."
        )
    return {
        "space": space.as_stored().model_copy(update={"at_macs": at_macs}),
        "objectives": objectives,
        "limits": Limits.parse(limits, "A limit"),
        "seed": _first(request.seed, stored and stored.seed, DEFAULT_SEED),
        "trials": _first(request.trials, stored and stored.trials, DEFAULT_TRIALS),
        "sampler": look_up("sampler", sampler, {name: name for name in get_args(SamplerName)}),
    }


def measured_settings(
    request: SearchRequest,
    chosen: Mapping[str, Any],
    info: DataInfo,
    splits: SearchSplits,
    device: torch.device,
    stored: StudySettings | None,
) -> dict[str, object]:
    """The settings that follow from the data and the device. `stored` is the study's, if it has begun."""
    sizes = NetworkSizes.of(chosen["space"], chosen["pins"], chosen["limits"], info)
    first, *higher = choose_ladder(request, chosen["space"], sizes, info, len(splits.fit), device.type == "cpu", stored)
    usual = default_seeds(sizes, chosen["trials"], len(higher) + 1, device.type == "cpu")
    has_chosen = stored and (stored.confirm or stored.trials >= FEWEST_TO_CONFIRM)
    confirm = _first(request.confirm, stored.confirm if stored and has_chosen else None, usual)
    return {
        "data": info,
        "budget": first,
        "higher_rungs": higher,
        "confirm": confirm,
        "planned_seeds": (stored and stored.planned_seeds) or (confirm if confirm > 1 else None),
        "margin": _first(request.margin, stored and stored.margin, DEFAULT_MARGIN),
        "guessing_error": guessing_error(splits.select.counts(len(info.classes)), info.balanced),
    }


def _first[T](given: T | None, stored: T | None, default: T) -> T:
    return given if given is not None else stored if stored is not None else default


def _objectives(written: str | Sequence[str]) -> tuple[Objective, ...]:
    known = {name: name for name in get_args(Objective)}
    names = written.split(",") if isinstance(written, str) else written
    chosen = {look_up("objective", name.strip(), known) for name in names}
    if "error" not in chosen:
        raise InputError("--objectives must include error: the others need no training. Try error,latency.")
    return tuple(name for name in known if name in chosen)


def _quantity(option: str, written: str | float | None, units: Mapping[str, float], examples: str) -> float | None:
    if written is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?|\.\d+)\s*([a-z]*)", str(written).strip().lower())
    if not match or match[2] not in units or not 0 < float(match[1]) < math.inf:
        raise InputError(f"{option} cannot be '{written}'. Write it like {examples}.")
    return float(match[1]) * units[match[2]]
