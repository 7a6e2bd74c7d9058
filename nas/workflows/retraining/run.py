"""One run: train in full, score once, and save the model."""

import platform
import time
from dataclasses import dataclass
from importlib.metadata import version

import torch

from nas import __version__
from nas.data.images import Images
from nas.models.inspection import count_with_ptflops, link_weights
from nas.storage.runs.folder import RunFolder
from nas.storage.runs.result import ClassResult, RunResult, RunSettings
from nas.system.device_lock import sharing_device
from nas.system.devices import describe_device
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.progress import Progress
from nas.timing.measure import Timer
from nas.training.recipes import count_steps
from nas.training.runner import train_and_score
from nas.training.trainer import Trainer, Training
from search_spaces.architecture import Architecture
from search_spaces.costs import count_costs
from search_spaces.plan import plan_network

CHECKPOINT_SECONDS = 60.0


@dataclass(frozen=True)
class Run:
    architecture: Architecture
    settings: RunSettings
    folder: RunFolder
    images: Images
    scored: Images

    @property
    def training(self) -> Training:
        info, recipe = self.settings.data, self.settings.recipe
        steps = count_steps(recipe, len(self.images))
        return Training(
            self.architecture, self.images, info.classes, recipe, steps, self.settings.seed, info.flips, info.balanced
        )

    def complete(self, device: torch.device, timer: Timer, progress: Progress) -> RunResult:
        """Do whatever of this run its folder lacks. The caller holds the folder's lock."""
        self.folder.begin(self.settings, self.architecture)
        if result := self.folder.finished():
            progress.say(f"{self.folder.path} is already finished.")
            return result
        try:
            with out_of_memory_as_training_error():
                with sharing_device(device):
                    trainer = Trainer(self.training, device)
                    self.folder.resume(trainer)
                result = self._train(trainer, timer, progress)
        except TrainingError as error:
            raise TrainingError(f"{self.architecture.name} failed: {error}") from error
        self.folder.finish(trainer.model, result)
        return result

    def _train(self, trainer: Trainer, timer: Timer, progress: Progress) -> RunResult:
        if trainer.done:
            progress.say(f"Resuming {self.architecture.name} at step {trainer.done:,} of {trainer.training.steps:,}.")
        architecture, info, saved = self.architecture, self.settings.data, time.monotonic()
        shape = len(info.classes), info.image_size
        # Before the training, so that a batch too large to time costs nothing.
        latency, ptflops = timer.time(architecture).ms, count_with_ptflops(architecture, *shape)

        def keep_checkpoint() -> None:
            nonlocal saved
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                self.folder.save_checkpoint(trainer)
                saved = time.monotonic()

        task = f"Training {architecture.name}, seed {self.settings.seed}"
        score = train_and_score(trainer, self.scored, task, progress, keep_checkpoint)
        costs, tested = count_costs(architecture, *shape), self.settings.split == "test"
        return RunResult(
            **dict(self.settings),
            name=architecture.name,
            test_error=score.error if tested else None,
            val_error=None if tested else score.error,
            params=costs.params,
            macs=costs.macs,
            ptflops=ptflops,
            latency_ms=float(f"{latency:.5g}"),
            latency_setup=timer.setup,
            train_seconds=round(trainer.seconds, 3),
            device=f"{describe_device(trainer.device)}, {'bfloat16' if trainer.bfloat16 else 'float32'}",
            versions={"nas": __version__, "python": platform.python_version()}
            | {name: version(name) for name in ("torch", "numpy")},
            classes=tuple(
                ClassResult(name=name, count=count, recall=recall)
                for name, count, recall in zip(info.classes, score.counts, score.recalls(), strict=True)
            ),
            curve=trainer.curve(),
            link_weights=link_weights(trainer.model.network, plan_network(architecture, *shape)),
            score=score,
        )
