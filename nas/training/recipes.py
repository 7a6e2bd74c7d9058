"""Recipes: everything about a training but its network, data and seed."""

import math
from typing import Annotated, Literal

from pydantic import Field

from nas.data.description import DataInfo
from search_spaces.documents import Value
from search_spaces.errors import InputError, look_up

MAX_EPOCHS = 10_000
MAX_STEPS = 20_000_000
MAX_SEED = 2**31
MAX_BATCH = 65_536

Share = Annotated[float, Field(ge=0, lt=1)]


class Recipe(Value):
    name: str
    epochs: float = Field(gt=0)
    batch: int = Field(ge=2, le=MAX_BATCH)
    optimiser: Literal["muon", "adam", "sgd"]
    rate: float = Field(gt=0)
    momentum: float = Field(0.9, gt=0, lt=1)
    weight_decay: float = Field(0, ge=0)
    adam_rate: float = Field(0, ge=0)
    """With Muon, the rate of the parameters that are not convolution weights."""
    warmup: Share = 0
    drops: tuple[Share, ...] = ()
    """The shares of the run at which the rate is multiplied by `drop_factor`. Without any, it decays linearly."""
    drop_factor: float = Field(1, gt=0)
    initialisation: Literal["default", "he", "calibrated"] = "default"
    normalise: bool = False
    flips: Literal["random", "alternating"] = "random"
    shift: int = Field(0, ge=0, le=32)
    """The largest shift, in pixels of a 32×32 image."""
    cutout: int = Field(0, ge=0, le=32)
    """The side of a square that is greyed out of each image (DeVries and Taylor, 2017), in the same pixels."""
    label_smoothing: Share = 0
    dropout: Share = 0
    stochastic_depth: Share = 0
    """How often the last layer is skipped. Earlier ones are skipped less."""
    deep_supervision: float = Field(0, ge=0)
    """The weight of the loss of classifiers on the earlier blocks."""
    fresh_statistics: int = Field(0, ge=0)
    """The number of images on which BatchNorm's statistics are taken afresh after the last step."""

    @property
    def draws_at_random(self) -> bool:
        """Within a step, beyond its batch."""
        return bool(self.dropout or self.stochastic_depth)


_FAST = Recipe(
    name="fast",
    epochs=10,
    batch=32,
    optimiser="muon",
    rate=0.016,
    momentum=0.6,
    adam_rate=2e-3,
    warmup=0.03,
    initialisation="calibrated",
    normalise=True,
    flips="alternating",
    label_smoothing=0.1,
    fresh_statistics=640,
)

_LONG = _FAST.model_copy(
    update={"name": "long", "epochs": 30.0, "shift": 3, "cutout": 8, "weight_decay": 0.03, "adam_rate": 4e-3}
)

RECIPES = {
    "fast": _FAST,
    "long": _LONG,
    "light": _LONG.model_copy(update={"name": "light", "shift": 2, "cutout": 0, "momentum": 0.85, "adam_rate": 8e-3}),
    "shortnet": Recipe(
        name="shortnet", epochs=200, batch=100, optimiser="adam", rate=1e-3, drops=(0.375, 0.75), drop_factor=0.5
    ),
    "densenet": Recipe(
        name="densenet",
        epochs=300,
        batch=64,
        optimiser="sgd",
        rate=0.1,
        weight_decay=1e-4,
        drops=(0.5, 0.75),
        drop_factor=0.1,
        initialisation="he",
        normalise=True,
        shift=4,
    ),
}


def named_recipe(name: str, data: DataInfo, images: int, epochs: float | None = None) -> Recipe:
    """The named recipe as it applies to `epochs` passes over this many images of this data."""
    recipe = look_up("recipe", name, RECIPES)
    if name == "densenet" and data.name == "svhn":
        recipe = recipe.model_copy(update={"epochs": 40, "shift": 0, "dropout": 0.2})
    if epochs is not None:
        if not 0 < epochs <= MAX_EPOCHS or epochs * images / recipe.batch > MAX_STEPS:
            raise InputError(
                f"--epochs must be above 0, and at most {MAX_EPOCHS:,} and {MAX_STEPS:,} steps, not {epochs:g}."
            )
        recipe = recipe.model_copy(update={"epochs": float(epochs)})
    if name == "fast" and recipe.epochs > 2:  # Only a run that repeats its images can learn them by heart.
        recipe = recipe.model_copy(update={"shift": 2, "weight_decay": 0.05})
    return _fit_batch(recipe, images) if recipe.optimiser == "muon" else recipe


def _fit_batch(recipe: Recipe, images: int) -> Recipe:
    """A short run needs many small steps."""
    seen = recipe.epochs * images
    growth = 1 if seen <= 36_000 else 2 if seen <= 200_000 else 4
    return recipe.model_copy(update={"batch": recipe.batch * growth, "rate": round(recipe.rate * math.sqrt(growth), 4)})


def steps_per_epoch(recipe: Recipe, images: int) -> int:
    return math.ceil(images / recipe.batch)


def count_steps(recipe: Recipe, images: int) -> int:
    return max(1, round(recipe.epochs * steps_per_epoch(recipe, images)))
