"""An evaluation: a model, a recipe and its length, a seed, and a split. Trials, confirmations and runs all are one."""

from dataclasses import dataclass

from nas.data.description import DataInfo
from nas.data.images import Images
from nas.models.model import Model
from nas.stats.scores import Score
from nas.training.recipes import Recipe, count_steps
from search_spaces.documents import Value


@dataclass(frozen=True, eq=False)
class Split:
    """What to train on, and what to score on."""

    info: DataInfo
    training: Images
    scored: Images


@dataclass(frozen=True)
class Evaluation:
    """All that decides the trained weights and their score."""

    model: Model
    recipe: Recipe
    seed: int
    split: Split

    @property
    def steps(self) -> int:
        return count_steps(self.recipe, len(self.split.training))


class Outcome(Value):
    """How an evaluation ended: with a score, or else a failure."""

    score: Score | None = None
    failure: str | None = None
    train_seconds: float = 0
    curve: tuple[float, ...] = ()
    device: str = ""
    fast_paths: tuple[str, ...] = ()
    """What the training used in place of PyTorch's plain way."""
