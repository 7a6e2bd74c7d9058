"""From what a user asks for, and what is stored, to a study's settings."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeVar, get_args

import numpy as np
import torch

from nas.data.catalog import NATIVE_SIZE
from nas.data.description import DataInfo
from nas.data.splits import SearchSplits
from nas.stats.scores import guessing_error
from nas.storage.studies.settings import (
    ACCELERATOR_IMAGES,
    CPU_IMAGES,
    Budget,
    Limits,
    Objective,
    SamplerName,
    StudySettings,
)
from nas.timing.setup import Setup
from nas.workflows.options import (
    DEFAULT_CONFIRM,
    DEFAULT_OBJECTIVES,
    DEFAULT_SAMPLER,
    DEFAULT_SEED,
    DEFAULT_SPACE,
    DEFAULT_TRIALS,
    SearchRequest,
)
from search_spaces.errors import InputError, look_up
from search_spaces.presets import distinct_by_name, resolve_architecture
from search_spaces.space import Space, load_space

T = TypeVar("T")


_COUNT_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "b": 1e9}
_TIME_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def time_limit(request: SearchRequest) -> float:
    return _quantity("--time", request.time, _TIME_UNITS, "90s, 30m or 1.5h") or math.inf


def choose_space(request: SearchRequest, stored: StudySettings | None) -> Space:
    if stored and request.space is None and not request.rules:
        return stored.space
    return load_space(request.space or DEFAULT_SPACE, request.rules)


def chosen_settings(request: SearchRequest, space: Space, stored: StudySettings | None) -> dict[str, object]:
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
    pins = [*(stored.pins if stored and space is stored.space else map(resolve_architecture, space.pins))]
    return {
        "space": space.model_copy(update={"pins": ()}),
        "objectives": _objectives(
            _first(request.objectives, stored.objectives if stored else None, DEFAULT_OBJECTIVES)
        ),
        "limits": Limits.parse(limits, "A limit"),
        "seed": _first(request.seed, stored and stored.seed, DEFAULT_SEED),
        "pins": distinct_by_name([*pins, *map(resolve_architecture, request.pins)]),
        "trials": _first(request.trials, stored and stored.trials, DEFAULT_TRIALS),
        "confirm": _first(request.confirm, stored and stored.confirm, DEFAULT_CONFIRM),
        "sampler": look_up("sampler", sampler, {name: name for name in get_args(SamplerName)}),
    }


def measured_settings(
    request: SearchRequest,
    space: Space,
    info: DataInfo,
    splits: SearchSplits,
    device: torch.device,
    setup: Setup,
    stored: StudySettings | None,
) -> dict[str, object]:
    """The settings that follow from the data and the device."""
    may_halve = space.half_resolution and info.official is not None and info.image_size >= NATIVE_SIZE
    half = _first(
        request.half_resolution, stored.budget.half_resolution if stored else None, may_halve and device.type == "cpu"
    )
    if stored and request.epochs is None:
        budget = stored.budget.model_copy(update={"half_resolution": half})
    else:
        images = CPU_IMAGES if device.type == "cpu" else ACCELERATOR_IMAGES
        budget = Budget.of(info, len(splits.fit), half_resolution=half, images=images, epochs=request.epochs)
    counts = tuple(np.bincount(splits.select.labels).tolist())
    return {"data": info, "budget": budget, "setup": setup, "guessing_error": guessing_error(counts, info.balanced)}


def _first(given: T | None, stored: T | None, default: T) -> T:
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
