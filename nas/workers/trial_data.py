"""The evaluations that a study's data and budget make of an architecture."""

from collections.abc import Sequence
from typing import Literal

from nas.data.description import DataInfo
from nas.data.splits import SearchSplits
from nas.models.model import model_for
from nas.storage.studies.settings import Budget
from nas.training.evaluation import Evaluation, Split
from search_spaces.outside import Network

HeldBack = Literal["select", "confirm"]


class TrialData:
    def __init__(self, info: DataInfo, splits: SearchSplits, ladder: Sequence[Budget]) -> None:
        self._info, self._ladder = info, ladder
        self._splits: dict[tuple[bool, HeldBack], Split] = {}
        for is_halved in {budget.half_resolution for budget in ladder}:
            fit, select, confirm = (part.halved() for part in splits) if is_halved else splits
            self._splits |= {
                (is_halved, "select"): Split(info, fit, select),
                (is_halved, "confirm"): Split(info, fit, confirm),
            }

    def evaluation(self, architecture: Network, seed: int, held_back: HeldBack, rung: int = 0) -> Evaluation:
        budget = self._ladder[rung]
        model = model_for(architecture, budget.training_shape(self._info), len(self._info.classes), self._info.shape)
        return Evaluation(model, budget.recipe, seed, self._splits[budget.half_resolution, held_back])
