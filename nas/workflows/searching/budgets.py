"""A study's ladder of budgets and its number of confirming seeds: as given, as stored, or by default."""

import math
from collections.abc import Sequence
from itertools import pairwise
from random import Random
from statistics import median
from typing import NamedTuple

from nas.data.catalog import LEARNT_EARLY, NATIVE_SIZE
from nas.data.description import DataInfo
from nas.models.model import model_for
from nas.sampling.candidates import Candidates
from nas.sampling.promotion import MAX_PIN_SIZE
from nas.storage.studies.points import objective_values
from nas.storage.studies.settings import MAX_RUNGS, Budget, Limits, StudySettings
from nas.workflows.options import SearchRequest
from search_spaces.errors import InputError
from search_spaces.outside import Network
from search_spaces.space import Space

CPU_IMAGES, ACCELERATOR_IMAGES = 8192, 40_000
"""How many images the first rung trains on, counting repeats. The second is an epoch of a search on CIFAR-10."""
_SHARE_IF_LEARNT_EARLY = 1 / 4
_RUNG_FACTORS = (1, 4, 16)
_MAX_CPU_MACS = 1e12
"""Of one forward pass over a rung's images, for a typical network: about a minute of training on two cores."""
_MAX_CPU_EPOCHS = 32
_SEEDS_FOR_ONE_RUNG, _SEEDS_FOR_LADDER, _SEEDS_FOR_LARGE_PINS = 7, 5, 4
FEWEST_TO_CONFIRM = 10
"""Fewer trials only try the command out, and confirming them would take several times as long as they do."""
_DRAWS = 40


class NetworkSizes(NamedTuple):
    """In MACs."""

    typical: float
    largest_pin: float

    @classmethod
    def of(cls, space: Space, pins: Sequence[Network], limits: Limits, info: DataInfo) -> NetworkSizes:
        candidates, random = Candidates(space, len(info.classes), info.shape), Random(0)
        drawn = [
            each.candidate.costs
            for each in map(candidates.proposal, (space.draw(random) for _ in range(_DRAWS)))
            if each
        ]
        allowed = [costs.macs for costs in drawn if not limits.excess(objective_values(costs))]
        typical = median(allowed) if allowed else min((costs.macs for costs in drawn), default=1)
        return cls(typical, max((model_for(pin, info.shape, len(info.classes)).costs.macs for pin in pins), default=0))


def default_seeds(sizes: NetworkSizes, trials: int, rungs: int, is_cpu: bool) -> int:
    """Short runs are noisier, and need more. Pins far larger than the search's networks must not take all its time."""
    if trials < FEWEST_TO_CONFIRM:
        return 0
    if is_cpu and sizes.largest_pin > MAX_PIN_SIZE * sizes.typical:
        return _SEEDS_FOR_LARGE_PINS
    return _SEEDS_FOR_ONE_RUNG if is_cpu and rungs == 1 else _SEEDS_FOR_LADDER


def choose_ladder(
    request: SearchRequest,
    space: Space,
    sizes: NetworkSizes,
    info: DataInfo,
    fit: int,
    is_cpu: bool,
    stored: StudySettings | None,
) -> list[Budget]:
    """A rung that is added takes the resolution that suits this device, and those that exist keep theirs."""
    may_halve = space.half_resolution and info.official is not None and min(info.shape[1:]) >= NATIVE_SIZE
    half = may_halve and is_cpu if request.half_resolution is None else request.half_resolution
    existing, wanted = stored.ladder if stored else (), _epochs(request.epochs)
    if not wanted and not existing:
        images = [factor * (CPU_IMAGES if is_cpu else ACCELERATOR_IMAGES) for factor in _RUNG_FACTORS]
        affordable = (
            min(_MAX_CPU_MACS / sizes.typical * (4 if half else 1), _MAX_CPU_EPOCHS * fit) if is_cpu else math.inf
        )
        share = _SHARE_IF_LEARNT_EARLY if request.dataset in LEARNT_EARLY else 1
        wanted = [share * count / fit for count in images if count <= max(affordable, images[0])]
    ladder = []
    for rung, epochs in enumerate(wanted or [budget.epochs for budget in existing]):
        # A default such as 0.2048 is shown, and so may be given, as 0.2.
        if rung < len(existing) and epochs in (own := existing[rung].epochs, round(own, 2), float(f"{own:.3g}")):
            is_kept = request.half_resolution is None or len(wanted) > len(existing)
            ladder.append(existing[rung] if is_kept else existing[rung].model_copy(update={"half_resolution": half}))
        else:
            ladder.append(Budget.of(info, fit, half_resolution=half, epochs=epochs))
    return [*ladder, *existing[len(ladder) :]]


def _epochs(written: str | float | Sequence[float] | None) -> list[float]:
    parts = written.split(",") if isinstance(written, str) else written if isinstance(written, Sequence) else [written]
    try:
        epochs = [] if written is None else [float(part) for part in parts]  # type: ignore[arg-type]
    except ValueError:
        raise InputError(f"--epochs cannot be '{written}'. Write it like 2, or 1,4,16.") from None
    if len(epochs) > MAX_RUNGS or any(lower >= upper for lower, upper in pairwise(epochs)):
        raise InputError(f"--epochs must rise from rung to rung, and have at most {MAX_RUNGS}, unlike '{written}'.")
    return epochs
