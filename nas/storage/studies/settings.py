"""What a study is. Results are comparable because none of its identity can change."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field

from nas.data.description import DataInfo, DataSource
from nas.models.model import Model, model_for
from nas.stats.comparison import MAX_SEEDS
from nas.storage.formats import StudyDocument
from nas.system.wording import counted
from nas.timing.setup import Setup
from nas.training.recipes import MAX_SEED, Recipe, count_steps, named_recipe
from search_spaces.documents import Value
from search_spaces.outside import Network, StoredNetwork
from search_spaces.shapes import Shape
from search_spaces.space import Space

Objective = Literal["error", "latency", "params", "macs"]
SamplerName = Literal["front", "tpe", "nsga2", "gp", "random"]

MAX_TRIALS = 100_000
MAX_RUNGS = 8
_COST_WORDS: dict[Objective, tuple[str, str, str]] = {
    "latency": ("faster", "is {} times as fast as", "takes {} times as long as"),
    "macs": ("cheaper", "needs {} times fewer MACs than", "needs {} times as many MACs as"),
    "params": ("smaller", "has {} times fewer parameters than", "has {} times as many parameters as"),
}


def main_cost(objectives: Sequence[Objective]) -> Objective:
    """What "cheaper" means in a study."""
    return next((cost for cost in _COST_WORDS if cost in objectives), "macs")


class Budget(Value):
    """The training of one rung."""

    recipe: Recipe
    steps: int
    epochs: float
    half_resolution: bool

    @classmethod
    def of(cls, data: DataInfo, fit: int, *, half_resolution: bool, epochs: float) -> Self:
        """For `epochs` passes over `fit` images."""
        recipe = named_recipe("fast", data, fit, epochs)
        return cls(recipe=recipe, steps=count_steps(recipe, fit), epochs=recipe.epochs, half_resolution=half_resolution)

    def training_shape(self, data: DataInfo) -> Shape:
        return data.shape.halved() if self.half_resolution else data.shape

    @property
    def work(self) -> float:
        """In full-size images."""
        return self.steps * self.recipe.batch / (4 if self.half_resolution else 1)

    @property
    def length(self) -> str:
        return (
            counted(float(f"{self.epochs:.3g}" if self.epochs < 0.01 else round(self.epochs, 2)), "epoch")
            + " at half resolution" * self.half_resolution
        )

    @property
    def label(self) -> str:
        resolution = "half" if self.half_resolution else "full"
        length = (
            f"{counted(self.steps, 'step')} of {self.recipe.batch} images ({counted(round(self.epochs, 2), 'epoch')})"
        )
        return f"{length} at {resolution} resolution"


class Limits(Value):
    latency: float | None = Field(None, gt=0)
    params: float | None = Field(None, gt=0)
    macs: float | None = Field(None, gt=0)

    @property
    def given(self) -> dict[str, float]:
        return {cost: limit for cost, limit in vars(self).items() if limit is not None}

    @property
    def label(self) -> str:
        return ", ".join(f"--max-{cost} {limit:,.10g}" for cost, limit in self.given.items()) or "none"

    def excess(self, costs: Mapping[str, float | None]) -> float:
        """How far the known costs are over their limits, in factors of e. Zero if all are within them."""
        return sum(max(0, math.log((costs.get(cost) or limit) / limit)) for cost, limit in self.given.items())


class StudySettings(StudyDocument):
    space: Space
    data: DataInfo
    budget: Budget
    objectives: tuple[Objective, ...]
    limits: Limits
    seed: int = Field(ge=0, le=MAX_SEED)
    setup: Setup
    """That of the worker which began the study. Optuna's own latency values are from this setup alone."""
    guessing_error: float

    source: DataSource
    pins: tuple[StoredNetwork, ...]
    trials: int = Field(ge=1, le=MAX_TRIALS)
    confirm: int = Field(ge=0, le=MAX_SEEDS)
    sampler: SamplerName
    higher_rungs: tuple[Budget, ...] = Field((), max_length=MAX_RUNGS - 1)
    margin: float = Field(1, ge=0, le=100)
    planned_seeds: int | None = None
    """The first --confirm of 2 or more. Verdicts take most of their risk at that number of seeds."""

    @property
    def ladder(self) -> tuple[Budget, ...]:
        return self.budget, *self.higher_rungs

    @property
    def at_macs(self) -> float | None:
        """The cost that all networks share, if they do. Such a study ranks them, and has no rivals."""
        return self.space.at_macs

    @property
    def main_cost(self) -> Objective:
        return main_cost(self.objectives)

    @property
    def cheaper(self) -> str:
        return _COST_WORDS[self.main_cost][0]

    @property
    def cheapest(self) -> str:
        return self.cheaper.removesuffix("er") + "est"

    @property
    def margin_label(self) -> str:
        return counted(self.margin, "point")

    def gain_label(self, factor: float) -> str:
        """To be followed by the name of the network that costs `factor` times as much."""
        _, gain, loss = _COST_WORDS[self.main_cost]
        words, times = (gain, factor) if factor >= 1 else (loss, 1 / factor)
        return words.format(f"{times:.3g}" if times < 100 else f"{times:,.0f}")

    def gain_of(self, name: str, factor: float) -> str:
        """For where the other network goes without saying."""
        return f"{name} {self.gain_label(factor).rpartition(' ')[0]}"

    def model(self, architecture: Network) -> Model:
        """At full size, as it is timed."""
        return model_for(architecture, self.data.shape, len(self.data.classes))

    def differences(self, other: StudySettings) -> list[str]:
        """What would make trials under `other` incomparable with these."""
        ours, theirs = (each._identity(min(len(self.ladder), len(other.ladder))) for each in (self, other))
        return [
            f"{part}: {shown} in the study, "
            + ("changed since" if theirs[part][1] == shown else f"{theirs[part][1]} now")
            for part, (value, shown) in ours.items()
            if theirs[part][0] != value
        ]

    def _identity(self, rungs: int) -> dict[str, tuple[Any, str]]:
        shared = self.ladder[:rungs]
        # A latency limit means nothing on other hardware.
        timing = self.setup.label if self.limits.latency else f"batch {self.setup.batch}"
        return {
            "space": (self.space.identity, self.space.name),
            "--at-macs": (self.at_macs, f"{self.at_macs:,.10g}" if self.at_macs else "none"),
            "data": (self.data.identity, self.data.label + ", with flips" * self.data.flips),
            "budget": (
                [each.model_dump(exclude={"epochs"}) for each in shared],
                ", then ".join(each.label for each in shared),
            ),
            "objectives": (self.objectives, ",".join(self.objectives)),
            "limits": (self.limits, self.limits.label),
            "seed": (self.seed, str(self.seed)),
            "latency": (timing, timing),
        }
