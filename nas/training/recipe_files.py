"""A recipe by its name, or from a user's file that changes a named one."""

import hashlib
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict

from nas.data.description import DataInfo
from nas.training.recipes import RECIPES, Recipe, named_recipe
from search_spaces.documents import Value
from search_spaces.errors import InputError, look_up
from search_spaces.file_kinds import expecting


class _RecipeFile(Value):
    model_config = ConfigDict(extra="allow")

    base: str = "fast"


@dataclass(frozen=True)
class RecipeChoice:
    name: str
    base: str
    changes: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, recipe: str | Path) -> Self:
        path = Path(recipe).expanduser()
        if recipe in RECIPES or not (path.suffix.lower() == ".toml" or path.is_file()):
            return cls(name := look_up("recipe", str(recipe), RECIPES).name, name)
        with expecting(path, ".toml", f"a recipe. Give a TOML file, or one of {', '.join(RECIPES)}"):
            written = _RecipeFile.read(path, tomllib.loads)
        if "name" in (changes := written.model_extra or {}):
            raise InputError(f"{path}: a recipe is named after its file. To say which one it changes, write base.")
        checked = Recipe.parse(dict(look_up("base recipe", written.base, RECIPES)) | changes, path)
        for key, is_unused in _unused_settings(checked).items():
            if is_unused and changes.get(key):
                raise InputError(f"{path}: {key} would have no effect, as {is_unused}. Remove it.")
        if checked.optimiser != RECIPES[written.base].optimiser and "rate" not in changes:
            raise InputError(f"{path}: set rate too. That of {written.base} is meant for another optimiser.")
        if checked.drops and checked.drop_factor == 1:
            raise InputError(f"{path}: drops needs a drop_factor, such as 0.1.")
        if checked.optimiser == "muon" and not checked.adam_rate:
            raise InputError(f"{path}: muon needs an adam_rate, such as {RECIPES['fast'].adam_rate:g}.")
        changes = {key: getattr(checked, key) for key in sorted(changes)}
        # Runs are compared by their recipe's name, so an edited file must get another.
        digest = hashlib.sha256(repr((written.base, changes)).encode()).hexdigest()[:6]
        return cls(f"{path.stem}-{digest}", written.base, changes)

    @property
    def epochs(self) -> float | None:
        return self.changes.get("epochs")

    def for_data(self, data: DataInfo, images: int, epochs: float | None) -> Recipe:
        """What the file sets holds, also where the named recipe would adapt it. `epochs` goes before the file's."""
        adapted = named_recipe(self.base, data, images, self.epochs if epochs is None else epochs)
        return adapted.model_copy(update=self.changes | {"name": self.name, "epochs": adapted.epochs})


def _unused_settings(recipe: Recipe) -> dict[str, str | bool]:
    """Why, for each that the recipe's other settings leave unused."""
    is_adam = recipe.optimiser == "adam" and "adam takes only the rate"
    return {
        "weight_decay": is_adam,
        "momentum": is_adam,
        "adam_rate": recipe.optimiser != "muon" and "the optimiser is not muon",
        "warmup": bool(recipe.drops) and "the rate follows drops",
        "drop_factor": not recipe.drops and "there are no drops",
    }
