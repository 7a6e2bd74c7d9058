"""What a study stores. Records are only ever added, each under the key of its architecture."""

from dataclasses import dataclass, field
from typing import Any, Literal

from optuna.trial import TrialState

from nas.storage.formats import StudyDocument
from nas.storage.runs.result import RunResult
from nas.timing.setup import Setup, Timing
from nas.training.evaluation import Outcome
from search_spaces.costs import Costs
from search_spaces.documents import Value
from search_spaces.outside import StoredNetwork
from search_spaces.space import Params

State = Literal["running", "complete", "failed", "rejected"]
"""A rejected candidate broke the latency limit when it was timed. It was not trained, and is not counted."""
OPTUNA_STATES: dict[State, TrialState] = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "failed": TrialState.FAIL,
    "rejected": TrialState.PRUNED,
}


class Candidate(Value):
    """What is known of a trial before its training."""

    architecture: StoredNetwork
    key: str
    costs: Costs
    remark: str = ""


@dataclass(frozen=True)
class Trial:
    number: int
    state: State
    candidate: Candidate
    outcome: Outcome | None = None
    params: Params = field(default_factory=dict)
    sampler_notes: dict[str, Any] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return f"trial/{self.number}"


class TimingRecord(StudyDocument):
    key: str
    setup: Setup
    timing: Timing
    round: int = 0
    """For the closing round, the number of complete trials by then. The highest round counts."""
    generation: int = 0
    """How often the setup's timings had been replaced. Only those of the highest count."""

    @property
    def path(self) -> str:
        return f"timing/{self.key}/{self.setup.label}/{self.round}" + f"/{self.generation}" * (self.generation > 0)


class PromotionRecord(StudyDocument):
    """A trial's training at a rung above the first, on the study's seed and the selecting split."""

    key: str
    rung: int
    outcome: Outcome
    attempt: int = 0

    @property
    def path(self) -> str:
        return f"promotion/{self.key}/{self.rung}/{self.attempt}"


class ConfirmationRecord(StudyDocument):
    key: str
    seed: int
    outcome: Outcome
    attempt: int = 0
    rung: int = 0

    @property
    def path(self) -> str:
        return f"confirmation/{self.key}/{self.seed}/{self.attempt}/{self.rung}"


class RunRecord(StudyDocument):
    result: RunResult
    architecture: StoredNetwork | None = None
    """So that it can be timed again. Format 1 does not have it."""
    planned_seeds: int = 1
    """The --seeds of the command that first made it."""

    @property
    def path(self) -> str:
        return f"{self.training}/{self.result.device}"

    @property
    def training(self) -> str:
        """Equal for runs that differ only in their device."""
        run = self.result
        data = f"{run.data.fingerprint[:8]}-{run.scored_on[:8]}-{run.data.image_size}-{run.data.flips}"
        data += "-grey" * (run.data.channels == 1)
        return f"run/{run.key}/{data}/{run.recipe.name}/{run.epochs}/{run.split}/{run.seed}"


class SplitsRecord(StudyDocument):
    """Which of a user's images the search uses for what. A built-in set's splits follow from its fingerprint."""

    members: dict[str, tuple[int, int]]
    """For each split, the number of its images and a digest of them."""
    held_back: str
    """The digests of the images to select and confirm on, in base64."""

    @property
    def path(self) -> str:
        return "splits"


Record = TimingRecord | PromotionRecord | ConfirmationRecord | RunRecord | SplitsRecord
RECORD_TYPES: dict[str, type[Record]] = {
    "timing": TimingRecord,
    "promotion": PromotionRecord,
    "confirmation": ConfirmationRecord,
    "run": RunRecord,
    "splits": SplitsRecord,
}
