"""The evaluations that a study's data and budget make of an architecture."""

from typing import Literal

from nas.data.description import DataInfo
from nas.data.splits import SearchSplits
from nas.models.model import PlannedModel
from nas.storage.studies.settings import Budget
from nas.training.evaluation import Evaluation, Split
from search_spaces.architecture import Architecture

HeldBack = Literal["select", "confirm"]


class TrialData:
    def __init__(self, info: DataInfo, splits: SearchSplits, budget: Budget) -> None:
        fit, select, confirm = (part.halved() for part in splits) if budget.half_resolution else splits
        self._splits = {"select": Split(info, fit, select), "confirm": Split(info, fit, confirm)}
        self._shape, self._classes, self._recipe = budget.training_shape(info), len(info.classes), budget.recipe

    def evaluation(self, architecture: Architecture, seed: int, held_back: HeldBack) -> Evaluation:
        model = PlannedModel(architecture, self._shape, self._classes)
        return Evaluation(model, self._recipe, seed, self._splits[held_back])
