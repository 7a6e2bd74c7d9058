"""The short training that a study gives each architecture."""

from collections.abc import Callable
from typing import Literal

import torch

from nas.data.description import DataInfo
from nas.data.splits import SearchSplits
from nas.devices import describe_device
from nas.progress import Progress
from nas.study.records import Outcome
from nas.study.settings import Budget
from nas.timing.device_lock import training_shared
from nas.training.loop import estimate_seconds, train_and_score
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
        now_and_then: Callable[[], None] = lambda: None,
    ) -> Outcome:
        with training_shared(self.device):
            trainer = Trainer(self._training(architecture, seed), self.device)
        task = f"{'Training' if split == 'select' else 'Confirming'} {architecture.name}"
        result = train_and_score(trainer, self._held_back[split], task, progress, now_and_then)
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
