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
        if conflict := _conflict(checked, RECIPES[written.base], changes):
            raise InputError(f"{path}: {conflict}")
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


def _conflict(recipe: Recipe, base: Recipe, changes: dict[str, Any]) -> str | None:
    """Between settings that are each valid on their own."""
    unused = [
        ("weight_decay", recipe.optimiser == "adam", "adam takes only the rate"),
        ("momentum", recipe.optimiser == "adam", "adam takes only the rate"),
        ("adam_rate", recipe.optimiser != "muon", "the optimiser is not muon"),
        ("warmup", bool(recipe.drops), "the rate follows drops"),
        ("drop_factor", not recipe.drops, "there are no drops"),
    ]
    for key, is_unused, reason in unused:
        if is_unused and changes.get(key):
            return f"{key} would have no effect, as {reason}. Remove it."
    if recipe.optimiser != base.optimiser and "rate" not in changes:
        return f"set rate too. That of {base.name} is meant for another optimiser."
    if recipe.drops and recipe.drop_factor == 1:
        return "drops needs a drop_factor, such as 0.1."
    if recipe.optimiser == "muon" and not recipe.adam_rate:
        return f"muon needs an adam_rate, such as {RECIPES['fast'].adam_rate:g}."
    return None
