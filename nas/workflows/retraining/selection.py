"""From what a user asks for to the architectures to retrain, and their recipe."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from nas.data.description import DataInfo
from nas.stats.comparison import MAX_SEEDS
from nas.storage.studies.points import Pick, pick
from nas.storage.studies.snapshot import Study
from nas.training.recipes import RECIPES, Recipe, choose_recipe
from nas.workflows.options import Request
from search_spaces.architecture import Architecture
from search_spaces.errors import InputError, look_up
from search_spaces.presets import (
    PRESET_TRAININGS,
    ArchitectureLike,
    distinct_by_name,
    name_from_key,
    resolve_architecture,
)
from search_spaces.widths import widen

MAX_WIDENING = 10


@dataclass(frozen=True, kw_only=True)
class RetrainRequest(Request):
    """The options of `nas retrain`. With a study, the data and the latency batch default to the study's."""

    trials: Sequence[int] = ()
    pick: str | None = None
    front: bool = False
    pins: bool = False
    archs: Sequence[ArchitectureLike] = ()
    widen: float | None = None
    recipe: str | None = None
    seed: int = 0
    seeds: int = 1
    validate: bool = False
    out: str | Path | None = None

    def __post_init__(self) -> None:
        if self.recipe is not None:
            look_up("recipe", self.recipe, RECIPES)
        if self.widen is not None and not 1 / MAX_WIDENING <= self.widen <= MAX_WIDENING:
            raise InputError(f"--widen must be {1 / MAX_WIDENING:g} to {MAX_WIDENING}, not {self.widen:g}.")
        if not 1 <= self.seeds <= MAX_SEEDS:
            raise InputError(f"--seeds must be 1 to {MAX_SEEDS}, not {self.seeds}.")

    @property
    def needs_study(self) -> bool:
        return self.study is not None or self._names_points or not self.archs

    def choose_architectures(self, study: Study | None) -> Sequence[Architecture]:
        chosen = [resolve_architecture(arch) for arch in self.archs]
        if study:
            which = self.pick or (None if self._names_points or self.archs else "knee")
            if (which or self.front) and not study.front:
                raise InputError(f"The study '{study.location.name}' has no front yet. Search on, or give --trial N.")
            points = [study.point(number) for number in self.trials]
            if self.front:
                points += study.front
            if which:
                picks = {name: name for name in get_args(Pick)}
                points.append(pick(study.front, study.settings.objectives, look_up("--pick", which, picks)))
            chosen = [*(point.architecture for point in points), *chosen]
        if self.widen is not None and not chosen:
            raise InputError("--widen leaves the pins as they are. Give --trial, --pick, --front or --arch with it.")
        if self.widen and self.widen != 1:
            chosen = [widen(architecture, self.widen) for architecture in chosen]
        if study and self.pins:
            chosen = [*study.settings.pins, *chosen]
        if not chosen:
            raise InputError("The study has no pins. Give --trial, --pick, --front or --arch.")
        return distinct_by_name(chosen)

    def choose_recipe(self, architectures: Sequence[Architecture], data: DataInfo, images: int) -> Recipe:
        """One for all, so that they can be compared: by default as long as the longest that any would get alone."""
        usual = "fast", RECIPES["fast"].epochs
        defaults = [PRESET_TRAININGS.get(name_from_key(each.key), usual) for each in architectures]
        name, epochs = max(defaults, key=lambda default: default[1])
        if self.epochs is None and self.recipe in (None, name):
            return choose_recipe(name, data, images, epochs)
        return choose_recipe(self.recipe or name, data, images, self.epochs)

    @property
    def _names_points(self) -> bool:
        return bool(self.trials or self.pick or self.front or self.pins)
