"""What a run's folder says about it."""

from typing import Literal

from pydantic import Field

from nas.data.description import DataInfo, DataSource
from nas.stats.scores import Score
from nas.storage.formats import RunDocument
from nas.system.wording import counted
from nas.timing.setup import Setup
from nas.training.recipes import MAX_SEED, Recipe
from search_spaces.documents import Value


class RunSettings(RunDocument):
    """All that decides a run. Only a run with equal settings may go on in its folder."""

    key: str
    data: DataInfo
    recipe: Recipe
    epochs: float
    seed: int = Field(ge=0, le=MAX_SEED)
    split: Literal["test", "validation"]
    scored_on: str
    """The fingerprint of that split's images."""

    @property
    def length(self) -> str:
        return f"{counted(self.epochs, 'epoch')} of {self.recipe.name}"

    @property
    def conditions(self) -> str:
        """Runs may be compared where this is equal."""
        flips = "with flips" if self.data.flips else "no flips"
        return f"{self.split} error after {self.length}, {flips}, on {self.data.label}"


class ClassResult(Value):
    name: str
    count: int
    recall: float | None


class PtflopsCount(Value):
    """An independent count. Its MACs include an addition for each bias."""

    params: int
    macs: int


class RunResult(RunSettings):
    name: str
    test_error: float | None
    val_error: float | None
    params: int
    macs: int
    ptflops: PtflopsCount
    latency_ms: float | None
    """None while the machine has been too busy to time it."""
    latency_setup: Setup
    train_seconds: float
    device: str
    fast_paths: tuple[str, ...] = ()
    versions: dict[str, str]
    classes: tuple[ClassResult, ...]
    curve: tuple[float, ...]
    link_weights: tuple[tuple[tuple[float, ...], ...], ...]
    """By block, reader and source: the mean absolute weight on that link. Empty for a reader without weights."""
    score: Score
    source: DataSource | None = None
    """Where the images were, for calibrating an int8 file. Format 1 does not say."""
