"""The short training that a study gives each architecture."""

from collections.abc import Callable
from typing import Literal

import torch

from nas.data.description import DataInfo
from nas.data.splits import SearchSplits
from nas.storage.studies.records import Outcome
from nas.storage.studies.settings import Budget
from nas.system.device_lock import sharing_device
from nas.system.devices import describe_device
from nas.system.progress import Progress
from nas.training.runner import estimate_seconds, train_and_score
from nas.training.trainer import Trainer, Training
from search_spaces.architecture import Architecture


class TrialRunner:
    def __init__(self, info: DataInfo, splits: SearchSplits, budget: Budget, device: torch.device) -> None:
        self._fit, select, confirm = (part.halved() for part in splits) if budget.half_resolution else splits
        self._held_back = {"select": select, "confirm": confirm}
        self._info, self._budget, self.device = info, budget, device

    def run(
        self,
        architecture: Architecture,
        seed: int,
        split: Literal["select", "confirm"],
        progress: Progress,
        between_slices: Callable[[], None] = lambda: None,
    ) -> Outcome:
        with sharing_device(self.device):
            trainer = Trainer(self._training(architecture, seed), self.device)
        task = f"{'Training' if split == 'select' else 'Confirming'} {architecture.name}"
        result = train_and_score(trainer, self._held_back[split], task, progress, between_slices)
        return Outcome(
            score=result,
            train_seconds=round(trainer.seconds, 3),
            curve=trainer.curve(),
            device=describe_device(self.device),
        )

    def estimate(self, architecture: Architecture) -> float:
        return estimate_seconds(self._training(architecture, 0), self.device, len(self._held_back["select"]))

    def _training(self, architecture: Architecture, seed: int) -> Training:
        info, budget = self._info, self._budget
        return Training(
            architecture, self._fit, info.classes, budget.recipe, budget.steps, seed, info.flips, info.balanced
        )
